# Fine-tunes a bundle of the `edge` profile on a site's own tracks. docs/retraining.md lists the settings.
epochs: 30
