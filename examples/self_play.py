#!/usr/bin/env python3
"""Learns tic-tac-toe by self-play. PyTorch trains, and winofuse evaluates for the search.

Each game is an asyncio task, and the batcher gathers their positions. After each generation, the
new export's weights replace the old ones, and nothing is compiled again.
"""

import argparse
import asyncio
import io
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import winofuse

Board = tuple[int, ...]  # 1 for the player to move, -1 for the other, 0 for an empty square
Sample = tuple[Any, Any, float]  # planes, the search's policy, and the game's result

EMPTY: Board = (0,) * 9
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
rng = np.random.default_rng(0)


def after(board: Board, move: int) -> Board:
    return tuple(-1 if square == move else -mark for square, mark in enumerate(board))


def result(board: Board) -> float | None:
    """For the player to move; None while the game goes on."""
    if any(board[a] + board[b] + board[c] == -3 for a, b, c in LINES):
        return -1
    return None if 0 in board else 0


def planes(board: Board) -> Any:
    return np.equal.outer([1, -1, 0], board).reshape(3, 3, 3).astype(np.float32)


class Network(nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, width, 3, padding=1)
        self.block = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1)
        )
        self.policy, self.value = nn.Linear(9 * width, 9), nn.Linear(9 * width, 1)

    def forward(self, x: Any) -> tuple[Any, Any]:
        x = self.stem(x).relu()
        x = (x + self.block(x)).relu().flatten(1)
        return self.policy(x), self.value(x).tanh()


def export(network: Network) -> bytes:
    file: Any = io.BytesIO()
    names = {"input_names": ["planes"], "output_names": ["policy", "value"]}
    torch.onnx.export(network.eval(), (torch.zeros(1, 3, 3, 3),), file, dynamo=False, **names)
    return bytes(file.getvalue())


async def simulate(board: Board, tree: dict[Board, Any], batcher: winofuse.Batcher) -> float:
    """One playout of PUCT. Returns the value for the player to move."""
    if (ended := result(board)) is not None:
        return ended
    if board not in tree:
        outputs = await batcher.run_async(planes(board))
        prior = np.exp(outputs["policy"] - outputs["policy"].max()) * np.equal(board, 0)
        tree[board] = prior / prior.sum(), np.zeros(9), np.zeros(9)
        return float(outputs["value"][0])
    prior, visits, total = tree[board]
    urge = total / np.maximum(visits, 1) + 2 * prior * np.sqrt(1 + visits.sum()) / (1 + visits)
    move = int(np.where(np.equal(board, 0), urge, -np.inf).argmax())
    value = -await simulate(after(board, move), tree, batcher)
    visits[move] += 1
    total[move] += value
    return value


async def self_play(batcher: winofuse.Batcher, playouts: int) -> list[Sample]:
    board, steps = EMPTY, []
    while (ended := result(board)) is None:
        tree: dict[Board, Any] = {}
        for _ in range(1 + playouts):
            await simulate(board, tree, batcher)
        policy = tree[board][1] / playouts
        steps.append((planes(board), policy))
        explore = np.equal(board, 0) / board.count(0)
        board = after(board, rng.choice(9, p=0.8 * policy + 0.2 * explore))
    return [(x, policy, ended * (-1) ** (len(steps) - i)) for i, (x, policy) in enumerate(steps)]


async def against_random(batcher: winofuse.Batcher, our_turn: bool) -> float:
    """The result of the policy alone, with no search."""
    board = EMPTY
    while (ended := result(board)) is None:
        liking = (await batcher.run_async(planes(board)))["policy"] if our_turn else rng.random(9)
        board = after(board, int(np.where(np.equal(board, 0), liking, -np.inf).argmax()))
        our_turn = not our_turn
    return ended if our_turn else -ended


def train(network: Network, optimiser: Any, samples: list[Sample], steps: int) -> float:
    x, policy, value = (torch.tensor(np.array(c, np.float32)) for c in zip(*samples, strict=True))
    for _ in range(steps):
        rows = torch.randint(len(x), (256,))
        logits, guess = network.train()(x[rows])
        loss = functional.cross_entropy(logits, policy[rows])
        loss = loss + functional.mse_loss(guess[:, 0], value[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return float(loss.item())


async def main(options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    network = Network()
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    net = winofuse.load(export(network), options.device, max_batch=(options.games + 1) // 2)
    samples: list[Sample] = []
    with winofuse.Batcher(net) as batcher:
        for generation in range(1, options.generations + 1):
            games = [self_play(batcher, options.playouts) for _ in range(options.games)]
            samples += [sample for game in await asyncio.gather(*games) for sample in game]
            loss = train(network, optimiser, samples[-20 * options.games :], options.steps)
            net.set_weights(export(network))
            games_against = [against_random(batcher, i % 2 == 0) for i in range(options.games)]
            results = await asyncio.gather(*games_against)
            print(
                f"generation {generation}: loss {loss:.3f}; against random moves, "
                f"{results.count(1)} won, {results.count(0)} drawn, {results.count(-1)} lost"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--generations", type=int, default=8)
    parser.add_argument("--games", type=int, default=128, help="in a generation, all at once")
    parser.add_argument("--playouts", type=int, default=32, help="for a move")
    parser.add_argument("--steps", type=int, default=100, help="of training in a generation")
    asyncio.run(main(parser.parse_args()))
