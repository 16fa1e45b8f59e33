# Fine-tunes a bundle of the `edge` profile on a site's own tracks. trainer/retraining/recipe.py lists the settings.
epochs: 30
