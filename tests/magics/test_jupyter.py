"""What only a real Jupyter kernel can show."""

import psutil
from jupyter_client.manager import start_new_kernel


def test_output_errors_and_the_stop_button_in_a_real_kernel():
    manager, client = start_new_kernel()

    def run(cell, on_stream=lambda: None):
        outputs = {"stream": "", "error": ""}

        def collect(message):
            if message["msg_type"] == "stream":
                outputs["stream"] += message["content"]["text"]
                on_stream()
            elif message["msg_type"] == "error":
                outputs["error"] = "\n".join([message["content"]["ename"], *message["content"]["traceback"]])

        client.execute_interactive(cell, output_hook=collect, timeout=120, stop_on_error=False)
        return outputs

    try:
        run("%load_ext nbgpu\nimport numpy as np\nx = np.zeros(2, 'i4')")
        error = run("%%kernel\n__global__ void k() {\n  wrong;\n}")["error"]
        assert "3 |   wrong;\n    |   ^^^^^" in error
        assert "Traceback" not in error
        run('%%kernel\n__global__ void k(int* x, int n) { printf("hello\\n"); x[0] = 1; while (n) {} }')
        stopped = run("k[1, 1](x, 1)", on_stream=manager.interrupt_kernel)
        assert (stopped["stream"], stopped["error"].split()[0]) == ("hello\n", "KeyboardInterrupt")
        assert "2 | __global__ void k(" in stopped["error"]
        assert ".py" not in stopped["error"]
        assert run("print(x); k[1, 1](x, 0); print(x)") == {"stream": "[0 0]\nhello\n[1 0]\n", "error": ""}
        workers = psutil.Process(manager.provisioner.pid).children()
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
    assert len(workers) == 1
    assert not psutil.wait_procs(workers, timeout=20)[1]
