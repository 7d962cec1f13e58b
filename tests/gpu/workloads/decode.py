"""decode.py TOKENS: greedy decoding with GPT-2 (124M) and random weights, in eager PyTorch."""

import itertools
import sys

import torch
from torch import nn

LAYERS, HEADS, WIDTH, VOCABULARY, CONTEXT = 12, 12, 768, 50257, 1024


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.project = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
        )
        self.keys = self.values = None

    def forward(self, state, position):
        query, key, value = self.attend(state).view(3, HEADS, 1, -1)
        self.keys = torch.cat([self.keys, key], dim=1) if position else key
        self.values = torch.cat([self.values, value], dim=1) if position else value
        weights = (query @ self.keys.mT * (WIDTH / HEADS) ** -0.5).softmax(-1)
        state = state + self.project((weights @ self.values).view(1, WIDTH))
        return state + self.feed_forward(state)


class Gpt2(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, token, position):
        state = self.words(token) + self.positions.weight[position]
        for block in self.blocks:
            state = block(state, position)
        return (self.norm(state) @ self.words.weight.T).argmax(-1)


@torch.inference_mode()
def tokens():
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = Gpt2()
        token = torch.zeros(1, dtype=torch.long)
    for position in itertools.cycle(range(CONTEXT)):
        token = model(token, position)
        yield token.item()  # As a server does, to stream the text and to notice its end.


if __name__ == "__main__":
    list(itertools.islice(tokens(), int(sys.argv[1])))
