from tests.toys import REPOSITORY

SCRIPT = """
import runpy, socket, ssl, sys, threading
runpy.run_path(sys.argv[1])["dask_setup"]()
server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
server.load_cert_chain(sys.argv[2])
client.check_hostname, client.verify_mode = False, ssl.CERT_NONE

def pair():
    (near, far), peers = socket.socketpair(), []
    thread = threading.Thread(target=lambda: peers.append(client.wrap_socket(far)))
    thread.start()
    near = server.wrap_socket(near, server_side=True)
    thread.join()
    return near, peers[0]

(broken, gone), (healthy, idle) = pair(), pair()
gone.close()
healthy.setblocking(False)
for use in (lambda: broken.send(b"x"), lambda: healthy.recv(1)):
    try:
        use()
    except OSError as error:
        print(type(error).__name__)
"""


def test_a_broken_connection_leaves_the_others_alone(root, tmp_path):
    """In ROOT's Python, since conda's OpenSSL is new enough to have the fault."""
    from distributed import Security

    made = Security.temporary()
    (tmp_path / "pem").write_text(made.tls_worker_key + made.tls_worker_cert)
    module = REPOSITORY / "mvatool" / "workflows" / "dask_tls.py"
    _, on_the_healthy_one = root.python(SCRIPT, module, tmp_path / "pem").split()
    assert on_the_healthy_one == "SSLWantReadError"
