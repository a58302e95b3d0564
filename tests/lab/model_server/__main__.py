"""A scripted stand-in for the model APIs that agent CLIs call, on loopback.

    python3 model_server PORT LOG.jsonl

Every request is appended to LOG.jsonl as {"path", "body", "rejected"}, so a test can check
what history an agent really sent. Replies follow the directives described in script.py.
"""

import gzip
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic_api
import chat_api
import gemini_api
import limits
import responses_api
from script import Limited, Rejected

APIS = (anthropic_api, responses_api, chat_api, gemini_api)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, "application/json", '{"object":"list","data":[],"models":[]}')

    do_HEAD = do_GET

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("content-encoding") == "gzip":
            raw = gzip.decompress(raw)
        body = json.loads(raw or b"{}")
        api = next((api for api in APIS if api.serves(self.path)), None)
        rejected = None
        headers = limits.quota_headers(api)
        try:
            reply = (200, *api.answer(self.path, body)) if api else (404, "application/json", "{}")
        except Rejected as why:
            rejected = str(why)
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": rejected}}
            reply = (400, "application/json", json.dumps(error))
        except Limited as limit:
            error, headers = limits.refusal(api, limit)
            reply = (429, "application/json", json.dumps(error))
        with open(sys.argv[2], "a") as log:
            log.write(json.dumps({"path": self.path, "body": body, "rejected": rejected}) + "\n")
        self.send(*reply, headers)

    def send(self, status, content_type, text, headers=None):
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
