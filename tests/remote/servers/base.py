"""A loopback server that takes uploads and WebSockets on one port, with faults to order."""

import io
import json
import queue
import socket
import socketserver
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from python_multipart import parse_form
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

KEY = "sk-test-0123456789abcdef"
GARBAGE = {"malformed": "<html>oops</html>", "empty": "", "wrong shape": '{"text": null}'}


class Refuse(Exception):
    """A client broke a rule. `code` is an HTTP status, or a WebSocket close code."""

    def __init__(self, code, reason):
        super().__init__(reason)
        self.code = code


class Hangup(Exception):
    pass


def rule(condition, code, reason):
    if not condition:
        raise Refuse(code, reason)


class Request:
    def __init__(self, target, headers, body=b"", method="GET"):
        self.method = method
        self.target = target
        self.path = urlsplit(target).path
        self.query = parse_qs(urlsplit(target).query)
        self.headers = headers
        self.body = body

    def param(self, name, default=None):
        return self.query.get(name, [default])[0]

    def file(self, name):
        """Read a multipart body's fields into `form`, and return the file of this name."""
        rule(self.headers.get_content_type() == "multipart/form-data", 400, "not multipart")
        self.form, files = defaultdict(list), {}
        parse_form(
            self.headers,
            io.BytesIO(self.body),
            lambda field: self.form[field.field_name.decode()].append(field.value.decode()),
            lambda file: files.update({file.field_name.decode(): file}),
        )
        rule(name in files, 400, f"{name} is required")
        rule(files[name].file_name.endswith((b".wav", b".flac")), 400, "no file extension")
        files[name].file_object.seek(0)
        return files[name].file_object.read()


class Server(socketserver.ThreadingTCPServer):
    """Subclasses define `upload`, or `admit` and `converse`.

    Each request takes the next of `faults`: an HTTP status, "hang", "drop", "close", or a key
    of GARBAGE. Every answer leaves `delay_s` after the arrival of what it answers.
    """

    daemon_threads = True
    request_queue_size = 256
    scheme = "http"
    base_path = ""
    #: The header that it demands, and its value.
    key_header = "Authorization"
    authorization = None
    #: It delays its HTTP answers. A server of jobs delays the jobs instead.
    holds_answers = True
    #: The turns that a client has ended with the protocol's own message for that.
    forced = 0

    def __init__(self, delay_s=0.0, faults=(), tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.delay_s = delay_s
        self.faults = list(faults)
        self.fault_headers = {}
        self.fault_body = '{"error": {"message": "try later"}}'
        self.tls = tls
        self.requests = []
        #: The settings that clients sent after the handshake.
        self.settings = []
        self.connections = 0
        self.violations = []
        self.stopping = threading.Event()
        # It accepts nothing by itself: `Server.serve` hands it connections.
        self._websockets = serve(
            self._talk,
            sock=self.socket,
            process_request=self._handshake,
            select_subprotocol=lambda _, offered: offered[0] if offered else None,
        )

    @property
    def port(self):
        return self.server_address[1]

    @property
    def url(self):
        return f"{self.scheme}{'s' if self.tls else ''}://127.0.0.1:{self.port}{self.base_path}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def next_fault(self):
        return self.faults.pop(0) if self.faults else None

    def finish_request(self, sock, address):
        self.connections += 1
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, Hangup):
            self.serve(sock, address)

    def serve(self, sock, address):
        if self.tls:
            sock = self.tls.wrap_socket(sock, server_side=True)
            is_live = self.scheme == "ws"
        else:
            is_live = b"upgrade: websocket" in sock.recv(8192, socket.MSG_PEEK).lower()
        with sock:
            if is_live:
                self._websockets.handler(sock, address)
            else:
                _Uploads(sock, address, self)

    def screen(self, request, fault):
        self.requests.append(request)
        rule(not isinstance(fault, int), fault, self.fault_body)
        self.check_key(request)

    def fault_for(self, request):
        return None if request.method == "DELETE" else self.next_fault()

    def check_key(self, request):
        given = request.headers.get(self.key_header)
        rule(self.authorization in (None, given), 401, f"Incorrect API key provided: {given}")

    def _handshake(self, connection, opening):
        connection.fault = self.next_fault()
        request = Request(opening.path, opening.headers)
        try:
            self.screen(request, connection.fault)
            self.admit(request)
        except Refuse as refusal:
            response = connection.respond(refusal.code, str(refusal))
            response.headers.update(self.fault_headers)
            return response
        return None

    def _talk(self, connection):
        peer = Peer(self, connection.fault, connection.recv, connection.send)
        code, reason = 1000, ""
        try:
            self.converse(peer, Request(connection.request.path, connection.request.headers))
        except Refuse as refusal:
            code, reason = refusal.code, str(refusal)
            self.violations.append(reason)
        except Hangup:
            code = 1000 if connection.fault == "close" else None
        except ConnectionClosed:
            pass
        peer.flush()
        if code:
            connection.close(code, reason)
        else:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def admit(self, request):
        pass


class Peer:
    """A client in conversation. A fault strikes at the second answer, when it has some text."""

    def __init__(self, server, fault, receive, send):
        self._server, self._fault, self._receive, self._send = server, fault, receive, send
        self._answers = 0
        self._outbox = queue.SimpleQueue()
        self._sender = threading.Thread(target=self._deliver, daemon=True)
        self._sender.start()
        self.arrived = time.perf_counter()

    def __iter__(self):
        while (message := self._receive()) is not None:
            self.arrived = time.perf_counter()
            yield message

    def tell(self, message):
        """Send a message that is not a result, without the delay."""
        self._outbox.put((0, message))

    def after_answers(self, message):
        """Send a message with the delay, that no fault strikes."""
        self._outbox.put((self.arrived + self._server.delay_s, message))

    def answer(self, message):
        self._answers += 1
        if self._answers == 2 and self._fault:
            if self._fault == "hang":
                self._server.stopping.wait()
            if self._fault not in GARBAGE:
                raise Hangup
            message = GARBAGE[self._fault]
        self.after_answers(message)

    def flush(self):
        self._outbox.put(None)
        self._sender.join()

    def _deliver(self):
        with suppress(ConnectionClosed, OSError):
            for due, message in iter(self._outbox.get, None):
                sleep_until(due)
                self._send(json.dumps(message) if isinstance(message, dict) else message)


def sleep_until(due):
    time.sleep(max(0, due - time.perf_counter()))


class _Uploads(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        request = Request(self.path, self.headers, self._body(), self.command)
        due = time.perf_counter() + server.delay_s * server.holds_answers
        fault = server.fault_for(request)
        status, headers = 200, {}
        try:
            server.screen(request, fault)
            answer = server.upload(request)
            body = GARBAGE.get(fault, "" if answer is None else json.dumps(answer)).encode()
        except Refuse as refusal:
            status, headers, body = refusal.code, server.fault_headers, str(refusal).encode()
        if fault == "hang":
            server.stopping.wait()
        if fault in ("hang", "close"):
            raise Hangup
        sleep_until(due)
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(body) + (fault == "drop"))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection |= fault == "drop"

    do_GET = do_PUT = do_DELETE = do_POST

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def log_message(self, *args):
        pass
