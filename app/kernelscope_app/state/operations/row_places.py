"""From a table's row to the pixels that it came from."""

from kernelscope.data.tables.origins import Origins
from kernelscope_app.state.document import Derivation, Item, Kind
from kernelscope_app.state.operations.reading import change_reading
from kernelscope_app.state.selection import Focus
from kernelscope_app.state.session import Session


def show_row(session: Session, table: Item, origins: Origins, row: int) -> None:
    """Show the row's image, opening it if need be, and point at the row's part of it."""
    document = session.document
    plane = origins.plane(row)
    with document.quiet():
        [image] = document.open([Item(plane.source, Kind.IMAGE)])
        # A table of regions or boxes follows the page that its tab shows.
        if table.derivation in (None, Derivation.OBJECTS):
            if plane.axes:
                change_reading(session, image, {"axes": plane.axes}, "Change Axes")
            change_reading(session, image, {"page": plane.page}, "Change Page")
        area = origins.area(row)
        framed = table.derivation is not Derivation.OBJECTS
        session.pointing.focus = Focus(image.id, area, framed) if area else None


def workspace_for(table: Item) -> str | None:
    """The id of the tab that found the table's rows."""
    if table.derivation is Derivation.OBJECTS:
        return "Objects"
    if table.derivation is Derivation.BOXES:
        return "Locate"
    return "Segment" if table.derivation else None
