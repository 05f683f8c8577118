"""The episodic memory (DMN+) that reads the retrieved sentences: equations 4 to 12 of the paper."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from models.inpainting.efif.knowledge import WORDS, Fact

_PASSES = 3


class EpisodicMemory(nn.Module):
    """Takes pooled features (N, picture_width) as its question, and which facts hold (N, facts)."""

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
        _, final_states = self.reader(pack_sequence(sentences, enforce_sorted=False))
        facts = final_states.sum(0)  # of both directions: (facts, width)
        question = self.question(picture).tanh()
        memory = question
        for _ in range(_PASSES):
            gates = self._gates(facts, question[:, None], memory[:, None], retrieved)
            episode = self.episode(facts, gates)
            memory = self.update(torch.cat([memory, episode, question], 1)).relu()
        read = gates @ facts
        lead = torch.cosine_similarity(read, memory) - torch.cosine_similarity(read, question)
        return self.answer(torch.cat([read, memory], 1)).relu(), lead

    def _gates(self, facts: Tensor, question: Tensor, memory: Tensor, retrieved: Tensor) -> Tensor:
        """(N, facts): the attention paid to each retrieved fact."""
        products = [facts * question, facts * memory]
        distances = [(facts - question).abs(), (facts - memory).abs()]
        scores = self.score(torch.cat(products + distances, 2))[..., 0]
        return scores.masked_fill(~retrieved, -1e4).softmax(1) * retrieved
