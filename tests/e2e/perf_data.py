"""Writes perf.data files by hand, and rewrites real ones in forms that no machine here makes."""
import struct
import subprocess

MMAP, LOST, COMM, EXIT, THROTTLE, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 1, 2, 3, 4, 5, 7, 9, 10, 13
ATTR, ROUND, AUXTRACE, FEATURE, COMPRESSED, COMPRESSED2 = 64, 68, 71, 80, 81, 83
KERNEL, USER, GUEST, EXEC = 1, 2, 4, 1 << 13
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
BUILD_IDS, HOSTNAME, RELEASE, ARCH, EVENT_NAMES, FOLDER = 2, 3, 4, 6, 12, 24
IP, TID, TIME, CHAIN, ID, CPU, PERIOD, BRANCHES = 1, 2, 4, 32, 64, 128, 256, 2048
FREQ, SAMPLE_ID_ALL = 10, 18
CALL_STACK, HW_INDEX, COUNTERS = 1 << 11, 1 << 17, 1 << 19
ATTR_LAYOUT = "IIQQQQQIIQQQQIi"


def padded(text):
    data = text if isinstance(text, bytes) else text.encode()
    return data + bytes(8 - len(data) % 8)


def mirrored(flags):
    return int(f"{flags:064b}"[::-1], 2)


def event(name, kind=1, config=0, period=1000000, frequency=0, branches=0):
    return dict(name=name, kind=kind, config=config, period=period, frequency=frequency,
                branches=branches)


def compressed(records, order, form, piece=3000):
    """One zstd stream, cut with no regard for the records in it."""
    data = subprocess.run(["zstd", "-c"], input=records, stdout=subprocess.PIPE, check=True).stdout
    out = b""
    for at in range(0, len(data), piece):
        body = data[at:at + piece]
        if form == COMPRESSED2:
            body = struct.pack(order + "Q", len(body)) + body + bytes(-len(body) % 8)
        out += struct.pack(order + "IHH", form, 0, 8 + len(body)) + body
    return out


class Recording:
    """Event N has the id N + 1. Times are in microseconds, and 0 is before the recording."""

    def __init__(self, *events, order="<", arch="x86_64"):
        self.events = events or [event("cpu-clock")]
        self.order = order
        self.data = bytearray()
        self.features = {BUILD_IDS: b"", HOSTNAME: self.text("elsewhere"),
                         RELEASE: self.text("6.1.0"), ARCH: self.text(arch)}
        self.features[EVENT_NAMES] = self.pack("II", len(self.events), 96) + b"".join(
            self.attr(each) + self.pack("I", 1) + self.text(each["name"]) + self.pack("Q", n + 1)
            for n, each in enumerate(self.events))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def text(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def attr(self, each):
        flags = 1 << SAMPLE_ID_ALL | bool(each["frequency"]) << FREQ
        fields = IP | TID | TIME | ID | CPU | PERIOD | CHAIN | (each["branches"] and BRANCHES)
        return self.pack(ATTR_LAYOUT, each["kind"], 96, each["config"],
                         each["frequency"] or each["period"], fields, 0,
                         mirrored(flags) if self.order == ">" else flags,
                         0, 0, 0, 0, each["branches"], 0, 0, 0)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0, time=None):
        trailer = b"" if time is None else self.pack("IIQQII", 0, 0, time * 1000, 1, 0, 0)
        self.data += self.record(kind, body + trailer, misc)

    def name(self, pid, name, time=0, tid=None, is_exec=False):
        self.add(COMM, self.pack("II", pid, tid or pid) + padded(name), is_exec * EXEC, time)

    def fork(self, pid, parent, time, tid=None, kind=FORK):
        self.add(kind, self.pack("IIIIQ", pid, parent, tid or pid, parent, time * 1000), 0, time)

    def map(self, pid, start, path, time=0, offset=0, size=0x10000, mode=USER):
        self.add(MMAP, self.pack("iiQQQ", pid, pid, start, size, offset) + padded(str(path)),
                 mode, time)

    def build_id(self, path, identity, mode=USER):
        self.features[BUILD_IDS] += self.record(
            0, self.pack("i", -1) + bytes.fromhex(identity).ljust(24, b"\0") + padded(str(path)),
            mode)

    def sample(self, pid, time, ip, chain=(), of=0, period=None, cpu=0, mode=USER, tid=None,
               branches=()):
        each = self.events[of]
        body = self.pack(f"QIIQQIIQQ{len(chain)}Q", ip, pid, tid or pid, time * 1000, of + 1, cpu,
                         0, period or each["period"], len(chain), *chain)
        if each["branches"]:
            body += self.pack("Q", len(branches)) + bytes(8 * bool(each["branches"] & HW_INDEX))
            body += b"".join(self.pack("QQQ", origin, 0, 0) for origin in branches)
            body += bytes(8 * len(branches) * bool(each["branches"] & COUNTERS))
        self.add(SAMPLE, body, mode)

    def file(self, long="Q", magic=b"PERFILE2"):
        ids = b"".join(self.pack("Q", n + 1) for n in range(len(self.events)))
        attrs = b"".join(self.attr(each) + self.pack("QQ", 104 + 8 * n, 8)
                         for n, each in enumerate(self.events))
        start = 104 + len(ids) + len(attrs)
        at = start + len(self.data) + 16 * len(self.features)
        table = sections = b""
        for _, section in sorted(self.features.items()):
            table += self.pack("QQ", at + len(sections), len(section))
            sections += section
        bits = self.pack(long, sum(1 << feature for feature in self.features)).ljust(32, b"\0")
        return (self.head(104, magic) + self.pack("7Q", 112, 104 + len(ids), len(attrs), start,
                                                  len(self.data), 0, 0)
                + bits + ids + attrs + self.data + table + sections)

    def pipe(self):
        attrs = (self.record(ATTR, self.attr(each) + self.pack("Q", n + 1))
                 for n, each in enumerate(self.events))
        features = (self.record(FEATURE, self.pack("Q", feature) + section)
                    for feature, section in self.features.items())
        return self.head(16) + b"".join(attrs) + b"".join(features) + self.data

    def head(self, size, magic=b"PERFILE2"):
        is_reversed = self.order == ">" and magic == b"PERFILE2"
        return (magic[::-1] if is_reversed else magic) + self.pack("Q", size)


def records(piped):
    """(type, misc, body) for each record of a little-endian pipe."""
    at = 16
    while at < len(piped):
        kind, misc, size = struct.unpack_from("<IHH", piped, at)
        yield kind, misc, piped[at + 8:at + size]
        at += size


def recompressed(piped, form):
    own = b"".join(struct.pack("<IHH", kind, misc, 8 + len(body)) + body
                   for kind, misc, body in records(piped) if kind in (ATTR, FEATURE))
    kernels = b"".join(struct.pack("<IHH", kind, misc, 8 + len(body)) + body
                       for kind, misc, body in records(piped) if kind < ATTR)
    return piped[:16] + own + compressed(kernels, "<", form)


def big_endian(piped):
    """Takes a pipe of one event whose samples start with ip, pid and tid, and go on in words."""
    def swap(layout, data):
        size = struct.calcsize("<" + layout)
        return struct.pack(">" + layout, *struct.unpack("<" + layout, data[:size])) + data[size:]

    heads = {MMAP: "IIQQQ", MMAP2: "IIQQQIIQQII", COMM: "II", FORK: "IIIIQ", EXIT: "IIIIQ"}
    out = b"2ELIFREP" + struct.pack(">Q", 16)
    for kind, misc, body in records(piped):
        if kind == ATTR:
            attr = list(struct.unpack_from("<" + ATTR_LAYOUT, body))
            assert not attr[4] & CPU
            trailer = "IIQQ" if attr[4] & ID else "IIQ"
            attr[1], attr[6] = 96, mirrored(attr[6])
            body = struct.pack(">" + ATTR_LAYOUT, *attr)
        elif kind == SAMPLE:
            body = swap(f"QII{len(body) // 8 - 2}Q", body)
        elif kind in heads:
            end = -struct.calcsize(trailer)
            body = swap(heads[kind], body[:end]) + swap(trailer, body[end:])
        elif kind == FEATURE and body[0] in (HOSTNAME, RELEASE, ARCH):
            body = swap("QI", body)
        elif kind != ROUND:
            continue
        out += struct.pack(">IHH", kind, misc, 8 + len(body)) + body
    return out
