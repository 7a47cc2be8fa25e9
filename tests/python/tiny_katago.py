"""A KataGo network of version 8, as text: one block of four channels, with seeded weights."""

import numpy as np

WIDTH = 4


def tiny_katago(seed=0):
    rng = np.random.default_rng(seed)

    def values(count, low=-0.5):
        return " ".join(f"{value:.4f}" for value in rng.uniform(low, low + 1, count))

    def conv(size, inputs=WIDTH, outputs=WIDTH):
        return f"conv {size} {size} {inputs} {outputs} 1 1 {values(size**2 * inputs * outputs)}"

    def matrix(inputs, outputs):
        return f"matrix {inputs} {outputs} {values(inputs * outputs)}"

    def dense(inputs, outputs):
        return f"{matrix(inputs, outputs)} bias {outputs} {values(outputs)}"

    def norm():
        return f"norm {WIDTH} 0.001 0 0 {values(WIDTH)} {values(WIDTH, low=1)} activation"

    pooled = 3 * WIDTH
    records = [
        "tiny 8 22 19",
        f"trunk 1 {WIDTH} {WIDTH} {WIDTH} {WIDTH} {WIDTH} {conv(3, 22)} {matrix(19, WIDTH)}",
        f"ordinary_block block {norm()} {conv(3)} {norm()} {conv(3)} {norm()}",
        f"policy {conv(1)} {conv(1)} {norm()} {matrix(pooled, WIDTH)} {norm()}",
        f"{conv(1, outputs=1)} {matrix(pooled, 1)}",
        f"value {conv(1)} {norm()} {dense(pooled, WIDTH)} activation",
        f"{dense(WIDTH, 3)} {dense(WIDTH, 4)} {conv(1, outputs=1)}",
    ]
    return "".join(f"{token}\n" for record in records for token in record.split()).encode()
