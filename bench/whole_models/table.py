"""A Markdown table that is printed a row at a time."""

NAME_WIDTH, MIN_WIDTH = 14, 7


class Table:
    """The first column has a model's name, and the others have numbers."""

    def __init__(self, *headings: str) -> None:
        self.widths = [max(len(heading), MIN_WIDTH) for heading in headings]
        self.add("Model", *headings)
        rules = "".join("-" * (width + 1) + ":|" for width in self.widths)
        print(f"|{'-' * (NAME_WIDTH + 2)}|{rules}")

    def add(self, name: str, *cells: str) -> None:
        numbers = (cell.rjust(width) for cell, width in zip(cells, self.widths, strict=True))
        print(f"| {name:{NAME_WIDTH}} | {' | '.join(numbers)} |", flush=True)
