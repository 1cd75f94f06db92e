"""A folder of documents and the index that it is synced to."""

import json

from roadstead.client import Client
from roadstead.resources.search.access import parse_rules
from roadstead.resources.search.messages import IndexOptions
from roadstead.resources.search.sync import Sync


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def pdf(*pages):
    """The smallest PDF that has a line of text on each page."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for n, text in enumerate(pages):
        stream = f"BT /F 12 Tf 72 720 Td ({text}) Tj ET"
        objects.append(f"<< /Type /Page /Parent 2 0 R /Resources {font} /Contents {4 + 2 * n} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode()


class Library:
    def __init__(self, server, name, folder):
        self.server, self.name, self.folder = server, name, folder

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def sync(self, *readers, paths=None, token=None, embeddings=None, text_column=None, **flags):
        client = Client(self.server.url, token or self.server.token)
        options = IndexOptions(embeddings=embeddings, text_column=text_column)
        return Sync(client, self.name, options, parse_rules(readers), **flags).run(paths or [self.folder])

    def user(self, name, level="CAN_QUERY"):
        token = self.server.user(name)
        grant = {"principal": name, "level": level}
        self.server.http.post(f"/api/v1/indexes/{self.name}/grants", json=grant).raise_for_status()
        return token

    def query(self, text, token=None, **fields):
        headers = {"Authorization": f"Bearer {token or self.server.token}"}
        body = {"query_text": text, **fields}
        return self.server.http.post(f"/api/v1/indexes/{self.name}/query", json=body, headers=headers)

    def search(self, text, token=None, **fields):
        reply = self.query(text, token, **{"num_results": 100, **fields})
        assert reply.status_code == 200, reply.text
        return [dict(zip(reply.json()["columns"], row, strict=True)) for row in reply.json()["rows"]]

    def found(self, text, token=None, **fields):
        return {row["doc_uri"].removeprefix("docs/") for row in self.search(text, token, **fields)}
