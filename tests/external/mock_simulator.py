"""A UM-Bridge server on loopback whose responses a test controls."""

import contextlib
import http.server
import json
import socket
import threading

DISCONNECT = object()  # a response that closes the connection instead


class RequestHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.mock.connections.append(self.connection)
        with contextlib.suppress(OSError):
            super().handle()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = self.server.mock.handle_request(self.path, request)
        if response is DISCONNECT:
            self.close_connection = True
            return
        status, body, *headers = response if isinstance(response, tuple) else (200, response)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def bind_socket(port):
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    bound.bind(("127.0.0.1", port))
    return bound


class MockSimulator:
    """`model(x)` returns a number, a JSON body, (status, body, *headers), or DISCONNECT."""

    def __init__(self, model=lambda x: x * x):
        self.model, self.input_sizes = model, [1]
        self.requests, self.connections = [], []
        self.active_count = self.max_active_count = 0
        self.lock, self.closed = threading.Lock(), threading.Event()
        # This socket never listens. It reserves the port while the server is stopped.
        self.reserved_socket = bind_socket(0)
        self.port = self.reserved_socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.server = None

    @property
    def inputs(self):
        return [body["input"][0][0] for path, body in self.requests if path == "/Evaluate"]

    def hang(self, _=None):
        """A model that blocks until the mock is closed."""
        self.closed.wait()
        return DISCONNECT

    def handle_request(self, path, request):
        self.requests.append((path, request))
        if path != "/Evaluate":
            support = {"Evaluate": True}
            return {"support": support, "inputSizes": self.input_sizes, "outputSizes": [1]}
        with self.lock:
            self.active_count += 1
            self.max_active_count = max(self.max_active_count, self.active_count)
        response = self.model(request["input"][0][0])
        with self.lock:
            self.active_count -= 1
        return {"output": [[response]]} if isinstance(response, (int, float)) else response

    def start(self):
        self.server = http.server.ThreadingHTTPServer(None, RequestHandler, bind_and_activate=False)
        self.server.socket.close()
        self.server.socket = bind_socket(self.port)
        self.server.socket.listen(128)
        self.server.mock = self
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def stop_listening(self):
        if self.server:
            self.server.shutdown()
            self.server.socket.close()
        self.server = None

    @contextlib.contextmanager
    def drop_new_connections(self):
        """Makes connection attempts time out, as with a lost host, by filling a listen backlog."""
        self.stop_listening()
        with bind_socket(self.port) as listener:
            listener.listen(0)
            with socket.create_connection(("127.0.0.1", self.port)):
                yield
        self.start()

    def stop(self):
        self.stop_listening()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.closed.set()
        self.stop()
        self.reserved_socket.close()
