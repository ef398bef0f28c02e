"""The sentence that leads Segment's result."""

from kernelscope.core.notices import counted
from kernelscope_app.state.operations.segment import SegmentState, ShownClasses, ShownMatte

_CLASSES_NAMED = 4


def sentence(state: SegmentState) -> str:
    if state.picture is None:
        return ""
    if state.matte:
        return _of_cut_out(state.matte, crop=state.spec.cutting_out.crop_matte)
    if state.classes:
        return _of_classes(state.classes, state.spec.counting.objects)
    if state.work.classes:
        return "Working out the classes…" if state.running else "No classes yet"
    if result := state.automatic:
        regions = counted(int(result.lookup(result.regions).max()), "region")
        return f"{regions}. To pick things out, count them or cut them out, use the Brush."
    return "Finding regions…" if state.running else "No regions yet"


def _of_cut_out(matte: ShownMatte, crop: bool) -> str:
    if matte.box is None:
        return "Nothing is left to cut out. Paint on what you want to keep."
    kept = matte.levels[0][matte.box.slices] if crop else matte.levels[0]
    height, width = kept.shape[:2]
    edge = counted(matte.width, "pixel")
    return f"A cut-out of {width:,} × {height:,} pixels, with an edge width of {edge}"


def _of_classes(shown: ShownClasses, counted_class: int | str | None) -> str:
    styles = shown.classes.classes.styles
    names = [style.name for i, style in styles.items() if counted_class in (i, style.name)]
    if shown.object_areas is not None and names:
        return f"{counted(len(shown.object_areas) - 1, 'object')} of class '{names[0]}'"
    areas = shown.colour_sums[:, 3]
    total = max(areas[1:].sum(), 1)
    largest = sorted(styles, key=lambda class_id: -areas[class_id])[:_CLASSES_NAMED]
    shares = [f"{styles[i].name} {_percent(areas[i] / total)}" for i in largest]
    if others := len(styles) - len(largest):
        shares.append(f"and {others:,} more")
    return f"{counted(len(styles), 'class')} share the image: {', '.join(shares)}"


def _percent(share: float) -> str:
    return "under 1%" if share < 0.005 else f"{share:.0%}"
