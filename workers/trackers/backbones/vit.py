"""ViT-B/16 over a template and a search crop at once, as OSTrack uses it.

Attribute names follow the keys of the published checkpoints.
"""

import math
from collections import OrderedDict

import torch
from torch import Tensor, nn

WIDTH, HEADS, DEPTH = 768, 12, 12
PATCH_PIXELS = 16
TEMPLATE_CELLS, SEARCH_CELLS = 8, 16  # along a side
TEMPLATE_TOKENS, SEARCH_TOKENS = TEMPLATE_CELLS**2, SEARCH_CELLS**2
CENTRE_TOKEN = 27  # of the template; its attention decides which search tokens stay
PRUNING_BLOCKS, KEPT_SHARE = (3, 6, 9), 0.7
NORM_EPSILON = 1e-6


class Block(nn.Module):
    """Tokens are (batch, N, width): the template's, then the search crop's."""

    def __init__(self, prunes: bool, is_last: bool) -> None:
        super().__init__()
        self.prunes = prunes
        # Nothing reads the template's tokens after the last block, so it does not update them.
        self.first_output = TEMPLATE_TOKENS if is_last else 0
        self.norm1, self.norm2 = (nn.LayerNorm(WIDTH, NORM_EPSILON) for _ in range(2))
        self.attn = nn.ModuleDict(
            {"qkv": nn.Linear(WIDTH, 3 * WIDTH), "proj": nn.Linear(WIDTH, WIDTH)}
        )
        self.mlp = nn.Sequential(
            OrderedDict(
                fc1=nn.Linear(WIDTH, 4 * WIDTH), gelu=nn.GELU(), fc2=nn.Linear(4 * WIDTH, WIDTH)
            )
        )

    def forward(self, tokens: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """`cells` (batch, search tokens) says where in the crop each search token came from."""
        by_head = self.attn["qkv"](self.norm1(tokens)).unflatten(2, (3, HEADS, WIDTH // HEADS))
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4).unbind()
        mixed = nn.functional.scaled_dot_product_attention(
            queries[:, :, self.first_output :], keys, values
        )
        tokens = tokens[:, self.first_output :] + self.attn["proj"](
            mixed.transpose(1, 2).flatten(2)
        )
        if self.prunes:
            count = math.ceil(KEPT_SHARE * int(cells.shape[1]))
            kept = _attention_from_centre(queries, keys).topk(count).indices
            search = tokens[:, TEMPLATE_TOKENS:].gather(1, _every_channel(kept))
            tokens = torch.cat([tokens[:, :TEMPLATE_TOKENS], search], dim=1)
            cells = cells.gather(1, kept)
        return tokens + self.mlp(self.norm2(tokens)), cells


class JointTransformer(nn.Module):
    """Takes standardised RGB crops."""

    all_cells: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.pos_embed_z = nn.Parameter(torch.zeros(1, TEMPLATE_TOKENS, WIDTH))
        self.pos_embed_x = nn.Parameter(torch.zeros(1, SEARCH_TOKENS, WIDTH))
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, WIDTH, PATCH_PIXELS, PATCH_PIXELS)})
        self.blocks = nn.ModuleList(
            Block(level in PRUNING_BLOCKS, level == DEPTH - 1) for level in range(DEPTH)
        )
        self.norm = nn.LayerNorm(WIDTH, NORM_EPSILON)
        self.register_buffer("all_cells", torch.arange(SEARCH_TOKENS), persistent=False)

    def embed(self, templates: Tensor) -> Tensor:
        """No more can be done ahead: from the first block on, these attend to the search crop."""
        return self._patches(templates) + self.pos_embed_z

    def forward(self, searches: Tensor, template_tokens: Tensor) -> Tensor:
        """The search crop's features, (batch, width, rows, columns); zero in pruned cells."""
        search_tokens = self._patches(searches) + self.pos_embed_x
        tokens = torch.cat([template_tokens, search_tokens], dim=1)
        cells = self.all_cells.expand(searches.shape[0], -1)
        for block in self.blocks:
            tokens, cells = block(tokens, cells)
        grid = torch.zeros_like(search_tokens).scatter(1, _every_channel(cells), self.norm(tokens))
        return grid.reshape(-1, SEARCH_CELLS, SEARCH_CELLS, WIDTH).permute(0, 3, 1, 2)

    def _patches(self, crops: Tensor) -> Tensor:
        return self.patch_embed["proj"](crops).flatten(2).transpose(1, 2)


def _attention_from_centre(queries: Tensor, keys: Tensor) -> Tensor:
    """(batch, search tokens). Not a matrix product, which bf16 would round into ties."""
    logits = (queries[:, :, CENTRE_TOKEN, None].float() * keys).sum(dim=3)
    return (logits / math.sqrt(WIDTH // HEADS)).softmax(dim=2).mean(dim=1)[:, TEMPLATE_TOKENS:]


def _every_channel(token_indices: Tensor) -> Tensor:
    return token_indices[:, :, None].expand(-1, -1, WIDTH)
