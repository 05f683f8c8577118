"""The episodic memory (DMN+) that reads the retrieved sentences: equations 4 to 12 of the paper."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from models.inpainting.efif.knowledge import WORDS, Fact

_PASSES = 3


class EpisodicMemory(nn.Module):
    def __init__(self, facts: list[Fact], picture_width: int, width: int) -> None:
        super().__init__()
        self._sentences = [fact.words() for fact in facts]
        self.embed = nn.Embedding(WORDS, width)
        self.reader = nn.GRU(width, width, bidirectional=True)
        self.question = nn.Linear(picture_width, width)
        self.score = nn.Sequential(nn.Linear(4 * width, width), nn.Tanh(), nn.Linear(width, 1))
        self.cell = nn.GRUCell(width, width)
        self.update = nn.Linear(3 * width, width)
        self.answer = nn.Linear(2 * width, picture_width)

    def episode(self, facts: Tensor, gates: Tensor) -> Tensor:
        """The attention-gated GRU: a fact moves the state only as far as its gate is open."""
        state = facts.new_zeros(len(gates), facts.shape[1])
        for fact, gate in zip(facts, gates.T[..., None], strict=True):
            state = gate * self.cell(fact.expand_as(state), state) + (1 - gate) * state
        return state

    def forward(self, picture: Tensor, retrieved: Tensor) -> tuple[Tensor, Tensor]:
        """What to fuse into the picture's features, and how much nearer the facts the memory is than the question."""
        sentences = [self.embed(words.to(picture.device)) for words in self._sentences]
        facts = self.reader(pack_sequence(sentences, enforce_sorted=False))[1].sum(0)
        memory = question = self.question(picture).tanh()
        for _ in range(_PASSES):
            q, m = question[:, None], memory[:, None]
            scores = self.score(torch.cat([facts * q, facts * m, (facts - q).abs(), (facts - m).abs()], 2))[..., 0]
            gates = scores.masked_fill(~retrieved, -1e4).softmax(1) * retrieved
            memory = self.update(torch.cat([memory, self.episode(facts, gates), question], 1)).relu()
        read = gates @ facts
        lead = torch.cosine_similarity(read, memory) - torch.cosine_similarity(read, question)
        return self.answer(torch.cat([read, memory], 1)).relu(), lead
