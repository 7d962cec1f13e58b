"""A second reader and writer of trace files, made from docs/format.md alone."""

import ctypes
import struct

_zstd = ctypes.CDLL("libzstd.so.1")
_xxhash = ctypes.CDLL("libxxhash.so.0")
_xxhash.XXH64.restype = ctypes.c_uint64
_SIZE = ctypes.c_size_t

MAGIC = b"\x89KTR\r\n\x1a\n"
FILE, DEFINITIONS, EVENTS, OPEN, END = 1, 2, 3, 4, 5
PROCESS, GPUS, LOSSES, NAMES, SHAPES, ROWS = 1, 2, 3, 4, 5, 6
KINDS = [None, "call", "kernel", "copy", "memset", "overhead", "range", "mark", "label"]
TEXTS = ("name", "detail")
HEADER = struct.Struct("<HHHHIIIQQQqqqq")
BIAS = {"n": 1, "delta": 1, "raw": 0, "time": 1 << 63}
CODING = {"n": 1, "raw": 1, "time": 1, "delta": 2, "text": 3}

# Each table's columns by id, from 1. The form is n unless it is given.
COLUMNS = {
    table: [(word + ":n").split(":")[:2] for word in words.split()]
    for table, words in {
        PROCESS: """host:text command:text environment:text ending:text start_ns:time
            max_file_bytes pid rank driver_version cupti_version flags:raw""",
        GPUS: """device name:text uuid:text memory_bytes compute_major compute_minor sm_count
            threads_per_sm blocks_per_sm registers_per_sm shared_bytes_per_sm threads_per_block
            shared_bytes_per_block warp_size""",
        LOSSES: "kind:text what:text why:text count from_ns:time to_ns:time",
        NAMES: "id:delta text:text",
        SHAPES: """kind:raw name tid error flags:raw device context stream_kind:raw graph grid_x
            grid_y grid_z block_x block_y block_z cluster_x cluster_y cluster_z registers
            static_shared_bytes dynamic_shared_bytes local_bytes_per_thread local_bytes_total
            direction:raw source_memory:raw target_memory:raw overhead:raw detail
            blocks_per_sm""",
        ROWS: """shape:raw gap:raw duration correlation:delta stream channel graph_node:delta
            cuda_event bytes address""",
    }.items()
}


def checksum(data):
    return _xxhash.XXH64(data, _SIZE(len(data)), ctypes.c_uint64(0)) & 0xFFFFFFFF


def _through(function, data, room, *level):
    out = ctypes.create_string_buffer(room)
    length = function(out, _SIZE(room), data, _SIZE(len(data)), *level)
    return out.raw[:length]


def zigzag(value):
    return 2 * value if value >= 0 else -2 * value - 1


def unzigzag(value):
    return -(value + 1) // 2 if value % 2 else value // 2


def column(number, form, values):
    if form == "text":
        texts = [value or "" for value in values]
        data = b"".join((t if isinstance(t, bytes) else t.encode()) + b"\0" for t in texts)
        return struct.pack("<HBBIQ", number, 3, 0, len(data), 0) + data
    raw = [0 if value is None else value + BIAS[form] for value in values]
    if form == "delta":
        raw = [zigzag(value - before) for before, value in zip([0, *raw], raw, strict=False)]
    data = bytes(value >> 8 * plane & 255 for plane in range(8) for value in raw)
    return struct.pack("<HBBIQ", number, CODING[form], 8, len(data), 0) + data


def table(number, rows, extra=()):
    columns = [
        column(index, form, [row.get(key) for row in rows])
        for index, (key, form) in enumerate(COLUMNS.get(number, []), 1)
        if any(key in row for row in rows)
    ] + list(extra)
    return struct.pack("<HHI", number, len(columns), len(rows)) + b"".join(columns)


def chunk(kind, payload=b"", *, version=1, flags=0, expanded=None, padding=b"", **fields):
    stored = _through(_zstd.ZSTD_compress, payload, len(payload) + 1024, 1) if payload else b""
    keys = ["job", "writer", "sequence", "first", "last", "watermark", "offset"]
    sizes = len(stored), len(payload) if expanded is None else expanded, checksum(stored)
    numbers = [fields.get(key, 0) for key in keys]
    header = HEADER.pack(version, 88 + len(padding), kind, flags, *sizes, *numbers) + padding
    return MAGIC + struct.pack("<I", checksum(header)) + header + stored


class Writer:
    """One process. Events are dicts as tests/dump prints them, with times from 0."""

    def __init__(self, pid=100, job=1, offset=10**18, gpus=({"device": 0},), **process):
        self.fields = {"job": job, "writer": pid, "offset": offset}
        self.process = {"pid": pid, "start_ns": 0, **process}
        self.chunks, self.names, self.now = [], {}, 0
        self.add(DEFINITIONS, table(PROCESS, [self.process]) + table(GPUS, gpus), flags=2)

    def add(self, kind, payload, **fields):
        times = {"first": self.now, "last": self.now, "watermark": self.now}
        fields = {**self.fields, **times, "sequence": len(self.chunks), **fields}
        self.chunks.append(chunk(kind, payload, **fields))
        return self

    def events(self, events, kind=EVENTS, extra=(), **fields):
        events = sorted(events, key=lambda event: event["start_ns"])
        for event in events:
            for key in sorted(event.keys() & TEXTS):
                self.names.setdefault(event[key], len(self.names))
        self.add(DEFINITIONS, table(NAMES, [{"id": i, "text": t} for t, i in self.names.items()]))
        shapes, rows, end = [], [], events[0]["start_ns"]
        for event in events:
            number = KINDS.index(event["kind"]) if event["kind"] in KINDS else event["kind"]
            ids = {key: self.names[event[key]] for key in event.keys() & TEXTS}
            shapes.append({**event, "kind": number, **ids})
            rows.append({**event, "shape": len(rows), "gap": zigzag(event["start_ns"] - end)})
            end = event.get("end_ns", event["start_ns"])
            if "end_ns" in event:
                rows[-1]["duration"] = end - event["start_ns"]
            self.now = max(self.now, end)
        payload = table(SHAPES, shapes) + table(ROWS, rows, extra)
        return self.add(kind, payload, first=events[0]["start_ns"], **fields)

    def end(self, *losses):
        process = {**self.process, "ending": "exit"}
        return self.add(END, table(PROCESS, [process]) + table(LOSSES, losses))

    def save(self, path, host=1):
        path.write_bytes(chunk(FILE, job=self.fields["job"], writer=host) + b"".join(self.chunks))
        return path


def _read_column(coding, width, base, data, rows):
    if coding == 3:
        return [text.decode() for text in data.split(b"\0")[:rows]]
    raw = [int.from_bytes(data[row::rows][:width], "little") for row in range(rows)]
    if coding == 1:
        return [(base + value) % 2**64 for value in raw]
    return [base := (base + unzigzag(value)) % 2**64 for value in raw]


def _read_tables(payload):
    tables, at = {}, 0
    while at < len(payload):
        number, columns, count = struct.unpack_from("<HHI", payload, at)
        rows = tables[number] = [{} for _ in range(count)]
        at += 8
        for _ in range(columns):
            index, coding, width, length, base = struct.unpack_from("<HBBIQ", payload, at)
            at += 16 + length
            key, form = COLUMNS[number][index - 1]
            values = _read_column(coding, width, base, payload[at - length : at], count)
            for row, value in zip(rows, values, strict=True):
                if value:
                    row[key] = value if form == "text" else value - BIAS[form]
    return tables


def read_events(data):
    """The finished events of an undamaged trace, each on its writer's own clock."""
    names, events, at = {}, [], 0
    while at < len(data):
        _, length, kind, _, stored, expanded, check, _, writer, _, end, *_ = HEADER.unpack_from(
            data, at + 12
        )
        payload = data[at + length : at + length + stored]
        assert data[at : at + 12] == MAGIC + struct.pack(
            "<I", checksum(data[at + 12 : at + length])
        )
        assert check == checksum(payload)
        at += length + stored
        tables = _read_tables(_through(_zstd.ZSTD_decompress, payload, expanded))
        names.update({(writer, row["id"]): row["text"] for row in tables.get(NAMES, [])})
        for row in tables[ROWS] if kind == EVENTS else []:
            event = {**tables[SHAPES][row.pop("shape", 0)], **row}
            event["start_ns"] = end + unzigzag(event.pop("gap", 0))
            event["end_ns"] = end = event["start_ns"] + event.pop("duration")
            event["kind"] = KINDS[event["kind"]]
            for key in event.keys() & TEXTS:
                event[key] = names[writer, event[key]]
            events.append(event)
    return events


def launch(correlation, call, start, end, name="_Z1kv", stream=7, device=0, **kernel):
    """A launch call of 4 us that starts at `call`, and its kernel. Times are in microseconds."""
    shared = {"correlation": correlation, "stream": stream}
    return [
        {**span(call, call + 4), **shared, "kind": "call", "name": "cuLaunchKernel", "tid": 1},
        {**span(start, end), **shared, "kind": "kernel", "name": name, "device": device, **kernel},
    ]


def span(start, end):
    return {"start_ns": start * 1000, "end_ns": end * 1000}
