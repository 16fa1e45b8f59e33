"""Prints tables in Markdown."""


def table(header, rows):
    print()
    for cells in (header, ["---"] * len(header), *rows):
        row(cells)


def row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
