"""A step of a deep network's members in JAX and in torch, as their experts would write it.

Each function returns a `run(places)`, which takes an AdamW step on the rows of x and y at each of
(steps, members, batch) places.
"""

from itertools import pairwise

import numpy as np

K, RATE, DECAY, BETAS, EPSILON = 2.0, 0.001, 0.03, (0.9, 0.95), 1e-8
SUMS = {"sp": 3, "relu": 1}


def _first_layers(neuron, members, inputs, width):
    random, sizes = np.random.default_rng(0), (inputs, width, width, 1)
    layers = []
    for at, (before, after) in enumerate(pairwise(sizes)):
        sums = after * SUMS[neuron] if at < 2 else 1
        weight = random.normal(size=(members, before, sums)) / before**0.5
        layers.append((weight.astype(np.float32), np.zeros((members, 1, sums), np.float32)))
    return layers


def jax_steps(neuron, members, width, x, y):
    """`jit` over a `scan` of whole steps, with the members as a batch of matrix products."""
    import jax
    import jax.numpy as jnp

    def loss(layers, z, target):
        for weight, bias in layers[:-1]:
            z = z @ weight + bias
            if neuron == "sp":
                gate, plus, minus = jnp.split(z, 3, axis=-1)
                z = minus + jax.nn.sigmoid(K * gate) * (plus - minus)
            else:
                z = jax.nn.relu(z)
        weight, bias = layers[-1]
        return jnp.square((z @ weight + bias)[..., 0] - target).mean(axis=1).sum()

    def step(state, places):
        layers, mean, square, count = state
        value, gradient = jax.value_and_grad(loss)(layers, table[places], targets[places])
        count += 1
        mean = jax.tree.map(lambda m, g: BETAS[0] * m + (1 - BETAS[0]) * g, mean, gradient)
        square = jax.tree.map(lambda s, g: BETAS[1] * s + (1 - BETAS[1]) * g * g, square, gradient)
        gains = [1 / (1 - beta**count) for beta in BETAS]

        def update(w, m, s):
            return w - RATE * (m * gains[0] / (jnp.sqrt(s * gains[1]) + EPSILON) + DECAY * w)

        return (jax.tree.map(update, layers, mean, square), mean, square, count), value

    table, targets = jnp.asarray(x), jnp.asarray(y)
    layers = jax.tree.map(jnp.asarray, _first_layers(neuron, members, x.shape[1], width))
    zeros = jax.tree.map(jnp.zeros_like, layers)
    scan = jax.jit(lambda state, places: jax.lax.scan(step, state, places))
    state = layers, zeros, zeros, jnp.float32(0)

    def run(places):
        nonlocal state
        state, _ = jax.block_until_ready(scan(state, places))

    return run


def torch_steps(neuron, members, width, x, y, compiled=False):
    """`baddbmm` over the members and the fused AdamW; optionally `torch.compile` on the loss."""
    import torch

    torch.set_num_threads(1)
    layers = [
        [torch.tensor(array, requires_grad=True) for array in layer]
        for layer in _first_layers(neuron, members, x.shape[1], width)
    ]
    tensors = [tensor for layer in layers for tensor in layer]
    optimiser = torch.optim.AdamW(tensors, RATE, BETAS, EPSILON, DECAY, fused=True)
    table, targets = torch.from_numpy(x), torch.from_numpy(y)

    def loss(places):
        z = table[places]
        for weight, bias in layers[:-1]:
            z = torch.baddbmm(bias, z, weight)
            if neuron == "sp":
                gate, plus, minus = z.chunk(3, dim=-1)
                z = torch.lerp(minus, plus, torch.sigmoid(K * gate))
            else:
                z = z.relu()
        weight, bias = layers[-1]
        return (torch.baddbmm(bias, z, weight)[..., 0] - targets[places]).square().mean(1).sum()

    if compiled:
        torch.compiler.reset()
        loss = torch.compile(loss, fullgraph=True, dynamic=False)

    def run(places):
        for batches in torch.from_numpy(places):
            optimiser.zero_grad()
            loss(batches).backward()
            optimiser.step()

    return run
