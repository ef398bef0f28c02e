"""Flow cytometry's FCS, through FlowIO. Gains and logarithmic amplifiers are undone."""

from pathlib import Path

import flowio

from kernelscope.core.notices import Notice
from kernelscope.data.tables.column import Column
from kernelscope.io.libraries import damaged
from kernelscope.io.tables.sources import check_cells, no_rows
from kernelscope.io.tables.typed import Contents

_SPILLOVER_KEYS = ("spill", "spillover")


def read(path: Path) -> Contents:
    header = _first_data_set(path, only_text=True)
    if not header.event_count:
        raise no_rows(path.name)
    check_cells(path.name, header.event_count * header.channel_count)
    data = _first_data_set(path, only_text=False)
    events = data.as_array()
    if len(events) != data.event_count:
        raise damaged(path, f"it holds {len(events):,} of its {data.event_count:,} events")
    columns = []
    for index, (detector, marker) in enumerate(zip(data.pnn_labels, data.pns_labels, strict=True)):
        is_stained = index in data.fluoro_indices and marker.strip() not in ("", detector)
        name = f"{detector} ({marker.strip()})" if is_stained else detector
        columns.append(Column(name, events[:, index].copy()))
    notices = []
    if any(key in data.text for key in _SPILLOVER_KEYS):
        text = "The values are not compensated: the file's spillover matrix is not applied."
        notices.append(Notice("info", "not-compensated", text))
    if int(data.text.get("nextdata", 0)):
        text = f"Only the first data set of {path.name} is read. Export each to a file of its own."
        notices.append(Notice("warning", "data-sets-left-out", text))
    roles = ["ignored" if index == data.time_index else "feature" for index in range(len(columns))]
    return Contents(f"FCS {data.version}", columns, roles, notices)


def _first_data_set(path: Path, *, only_text: bool) -> flowio.FlowData:
    # Many cytometers state the end of the data one byte too late.
    with path.open("rb") as file:
        return flowio.FlowData(
            file, only_text=only_text, nextdata_offset=0, ignore_offset_error=True
        )
