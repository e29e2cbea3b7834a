"""A real FTP server on loopback."""

import threading
from contextlib import contextmanager

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler, TLS_FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

PASSWORD = "planted-pa55word"


@contextmanager
def ftp_server(folder, certificate=None, implicit=False, lacks=(), on_download=lambda handler: None):
    """Yields the `ftp:` section that reaches it."""
    base = TLS_FTPHandler if certificate else FTPHandler

    class Handler(base):
        authorizer = DummyAuthorizer()
        auth_failed_timeout = 0
        certfile = str(certificate)
        ssl_context = None
        tls_control_required = tls_data_required = True

        def handle(self):
            if implicit:
                self.secure_connection(self.ssl_context)
            super().handle()

        def ftp_RETR(self, file):
            on_download(self)
            return super().ftp_RETR(file)

    Handler.proto_cmds = {name: rule for name, rule in base.proto_cmds.items() if name not in lacks}
    Handler.authorizer.add_user("feed", PASSWORD, str(folder))
    server, done = FTPServer(("127.0.0.1", 0), Handler, IOLoop()), threading.Event()

    def serve():
        while not done.is_set():
            server.ioloop.loop(0.01, blocking=False)
        server.close_all()

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    section = {"host": "127.0.0.1", "port": server.address[1], "user": "feed", "password": PASSWORD}
    if certificate:
        yield section | {"ca_file": "ca.pem", "tls": "implicit" if implicit else "explicit"}
    else:
        yield section | {"tls": "none"}
    done.set()
    thread.join()
