"""The `hullprint gallery` commands. All but `restore` work while the daemon runs.

Each command imports what it needs, so that `--help` is quick.
"""

from edge.cli.gallery import backups, corrections, evidence, imports, migration, non_vessels, queries
from edge.core.command_line import new_app

app = new_app("Look at the known vessels, correct them, and keep them safe.")

app.command("list")(queries.list_vessels)
app.command()(queries.show)
app.command()(corrections.name)
app.command()(corrections.describe)
app.command()(corrections.untie)
app.command()(corrections.merge)
app.command()(corrections.split)
app.command()(corrections.undo)
app.command()(corrections.forget)
app.command("not-a-vessel")(non_vessels.mark)
app.command("non-vessels")(non_vessels.list_marks)
app.command()(backups.backup)
app.command()(backups.restore)
app.command()(imports.enrol)
app.command()(queries.export)
app.command()(evidence.evidence)
app.command()(imports.watchlist)
app.command()(imports.fleet)
app.command()(migration.embed)
app.command()(migration.share)
