"""Sends alerts to people, through apprise: to a phone, by e-mail or to a webhook."""
