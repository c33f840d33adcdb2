"""One neuron trained by full-batch Adam, as a competent user of each library would write it.

Each peer takes a Work and returns a function that runs all the steps and gives the last loss, and
the number of neurons that the function trains at once.
"""

from dataclasses import dataclass

import numpy as np
import torch

K, RATE = 10.0, 0.03


@dataclass(frozen=True)
class Work:
    neuron: str
    x: np.ndarray  # (columns, rows) float32; the last column is 1
    y: np.ndarray  # (rows,)
    start: tuple  # hidden (sums, columns), output (), bias ()
    steps: int


def _loss(parameters, x, y, sigmoid, relu):
    hidden, output, bias = parameters
    s = hidden @ x
    value = s[2] + sigmoid(K * s[0]) * (s[1] - s[2]) if len(hidden) == 3 else relu(s[0])
    return ((output * value + bias - y) ** 2).mean()


def _adam(theta, mean, square, gradient, step):
    mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
    move = mean / (1 - 0.9**step) / ((square / (1 - 0.999**step)) ** 0.5 + 1e-8)
    return theta - RATE * move, mean, square


def _flat(work):
    return np.concatenate([np.ravel(part) for part in work.start], dtype=np.float32)


def autograd(work):
    x, y = torch.tensor(work.x), torch.tensor(work.y)

    def run():
        parameters = [torch.tensor(p, dtype=torch.float32, requires_grad=True) for p in work.start]
        adam = torch.optim.Adam(parameters, RATE)
        for _ in range(work.steps):
            adam.zero_grad()
            loss = _loss(parameters, x, y, torch.sigmoid, torch.relu)
            loss.backward()
            adam.step()
        return loss.item()

    return run, 1


def jax_scan(work):
    import jax

    def loss(theta, x, y):
        parts = theta[:-2].reshape(-1, len(x)), theta[-2], theta[-1]
        return _loss(parts, x, y, jax.nn.sigmoid, jax.nn.relu)

    @jax.jit
    def train(theta, x, y):
        def step(state, count):
            value, gradient = jax.value_and_grad(loss)(state[0], x, y)
            return _adam(*state, gradient, count), value

        counts = jax.numpy.arange(1.0, work.steps + 1)
        return jax.lax.scan(step, (theta, 0 * theta, 0 * theta), counts)[1][-1]

    arrays = [jax.numpy.asarray(array) for array in (_flat(work), work.x, work.y)]
    return lambda: float(train(*arrays)), 1


def _analytic_step(theta, mean, square, count, x, y):
    """theta is (batch, size): independent neurons, which share each matrix product."""
    batch, (columns, rows) = len(theta), x.shape
    output, bias = theta[:, -2:-1], theta[:, -1:]
    s = (theta[:, :-2].reshape(-1, columns) @ x).view(batch, -1, rows)
    if s.shape[1] == 3:
        share = torch.sigmoid(K * s[:, 0])
        gated = share * (s[:, 1] - s[:, 2])
        value = s[:, 2] + gated
        error = torch.addcmul(bias - y, output, value)
        plus = error * share
        minus = error - plus
        back = torch.stack([K * gated * minus, plus, minus], 1)
    else:
        value = torch.relu(s[:, 0])
        error = torch.addcmul(bias - y, output, value)
        back = error * value.sign()
    hidden = (back.view(-1, rows) @ x.T).view(batch, -1) * output
    slopes = [hidden, (error * value).sum(1, keepdim=True), error.sum(1, keepdim=True)]
    return _adam(theta, mean, square, torch.cat(slopes, 1) * (2 / rows), count), error


def _stepping(work, step, batch, counts):
    x, y = torch.tensor(work.x), torch.tensor(work.y)

    @torch.no_grad()
    def run():
        theta = torch.tensor(_flat(work)).repeat(batch, 1)
        state = theta, torch.zeros_like(theta), torch.zeros_like(theta)
        for count in counts:
            state, error = step(*state, count, x, y)
        return error[0].square().mean().item()

    return run, batch


def batched_torch(work, cells):
    """As many neurons at once as make `cells` values; the caller tries several."""
    batch = max(1, cells // len(work.y))
    return _stepping(work, _analytic_step, batch, range(1, work.steps + 1))


def torch_compile(work):
    torch.compiler.reset()
    counts = [torch.tensor(count + 1.0) for count in range(work.steps)]
    return _stepping(work, torch.compile(_analytic_step, dynamic=False), 1, counts)
