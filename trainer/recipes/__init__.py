"""The built-in recipes, as YAML files, and the settings that an identity recipe may hold."""
