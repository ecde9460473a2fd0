"""scripted.py ADDRESS PORT CERT KEY SCRIPT: a serial HTTPS server that dies of any fault.

SCRIPT is read for each request. Its first line says how the connection ends, and the rest is the response.
"""
import os, socket, ssl, struct, sys, time

address, port, cert, key, script = sys.argv[1:]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(cert, key)
context.keylog_filename = os.environ["SSLKEYLOGFILE"]
listener = socket.create_server((address, int(port)), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
while True:
    plain, _ = listener.accept()
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    conn = context.wrap_socket(plain, server_side=True)
    ending = b"keep"
    while ending == b"keep" and conn.recv(9999):
        with open(script, "rb") as file:
            ending, response = file.read().split(b"\n", 1)
        conn.sendall(response)
    try:
        if ending == b"notify":
            conn.unwrap()
        elif ending == b"wait":
            conn.recv(1)
        elif ending == b"rst":
            time.sleep(0.05)  # a reset discards what is still unsent
            conn.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    except OSError:
        pass
    conn.close()
