"""The design's promise: a class added to activations.py is all that a new activation needs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import backpass

SOFTSIGN = """

@dataclass(frozen=True)
class Softsign(Activation):
    name = "softsign"
    printed = "z / (1 + abs(z))"
    printed_slope = "(1 - abs(a)) ** 2"

    def value(self, z: Numbers) -> Numbers:
        return z / (1 + np.abs(z))

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return (1 - np.abs(a)) ** 2
"""
PROGRAM = """
import numpy as np
from backpass import Adam, Network, check, load

X, Y, layers = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], ["softsign", "sigmoid"]
net = Network([2, 6, 1], layers, seed=0)
explanation = net.explain(X, Y)
assert "softsign'(z) = (1 - |a|)" in explanation.text(), explanation.text()
assert np.allclose(net.gradients(X, Y).dW[0], explanation.numbers["dW1"], rtol=1e-10, atol=0)
net.fit(X, Y, Adam(0.05), epochs=500).save("model")
assert load("model").predict(X).round().ravel().tolist() == Y

def gradients(W, b, X, Y, power=2):
    Z1 = W[0] @ X + b[0]
    A1 = Z1 / (1 + abs(Z1))
    dZ2 = (1 / (1 + np.exp(-W[1] @ A1 - b[1])) - Y) / X.shape[1]
    dZ1 = W[1].T @ dZ2 / (1 + abs(Z1)) ** power
    return [dZ1 @ X.T, dZ2 @ A1.T], [dZ1.sum(1), dZ2.sum(1)]

assert check(gradients, layers).ok
assert check(lambda W, b, X, Y: gradients(W, b, X, Y, 0), layers).mistakes == ["slope_missing"]
"""


def test_an_activation_added_to_one_file_trains_and_is_saved_explained_and_checked(tmp_path):
    package = shutil.copytree(Path(backpass.__file__).parent, tmp_path / "backpass")
    with (package / "maths" / "activations.py").open("a") as source:
        source.write(SOFTSIGN)
    apart = os.environ | {"PYTHONPATH": str(tmp_path), "BACKPASS_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, cwd=tmp_path, env=apart
    )
    assert done.returncode == 0, done.stderr
