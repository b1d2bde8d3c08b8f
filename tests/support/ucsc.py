"""A stand-in for UCSC's download server, on loopback, and the files that it serves."""

import gzip
import hashlib
import re
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def two_bit(sequences, order="<", version=0):
    def runs(pattern, text):
        found = [match.span() for match in re.finditer(pattern, text)]
        numbers = [len(found), *(start for start, _ in found), *(end - start for start, end in found)]
        return struct.pack(f"{order}{len(numbers)}I", *numbers)

    def record(text):
        digits = text.upper().translate(str.maketrans("TCAGN", "01230")) + "000"
        packed = bytes(int(digits[at : at + 4], 4) for at in range(0, len(text), 4))
        return struct.pack(f"{order}I", len(text)) + runs("[Nn]+", text) + runs("[a-z]+", text) + bytes(4) + packed

    offset_type = order + "IQ"[version]
    index, records = struct.pack(f"{order}4I", 0x1A412743, version, len(sequences), 0), b""
    first = len(index) + sum(1 + len(name) + struct.calcsize(offset_type) for name in sequences)
    for name, text in sequences.items():
        index += bytes([len(name)]) + name.encode() + struct.pack(offset_type, first + len(records))
        records += record(text)
    return index + records


def gene_table(*transcripts):
    """Of rows with an id, a chromosome, a strand, a start, an end and a gene."""
    row = "585\t{0}\t{1}\t{2}\t{3}\t{4}\t{3}\t{4}\t1\t{3},\t{4},\t0\t{5}\tcmpl\tcmpl\t0,\n"
    return gzip.compress("".join(row.format(*own) for own in transcripts).encode())


def checksums(name, content):
    return f"{'0' * 32}  other.fa.gz\n{hashlib.md5(content).hexdigest()}  {name}\n".encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path, 404)
        if isinstance(content, int):
            self.send_error(content)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if self.path in self.server.cut else content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(files):
    """`files` has the content, or an HTTP status, by path. Those in the server's `cut` end halfway."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.cut, server.asked = files, set(), []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
