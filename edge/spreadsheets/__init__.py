"""The CSV files that users give and get."""
