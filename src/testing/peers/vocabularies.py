"""Writes into a folder tokenizer files, and prints the bytes that their own libraries give each id."""

import json
import shutil
import sys
from pathlib import Path

import mistral_common
import tiktoken
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from tiktoken.load import load_tiktoken_bpe

root = Path(sys.argv[1])
expected = {}


def folder_for(name: str) -> Path:
    (root / name).mkdir()
    return root / name


def note_tekken(path: Path) -> None:
    tekken = Tekkenizer.from_file(path)
    pieces = [tekken.id_to_byte_piece(i, SpecialTokenPolicy.KEEP).hex(" ").upper() for i in range(tekken.n_words)]
    expected[str(path.parent)] = {"pieces": pieces, "special": list(range(tekken.num_special_tokens))}


shipped = sorted((Path(mistral_common.__file__).parent / "data").glob("tekken*.json"))
for source in shipped:
    note_tekken(Path(shutil.copy(source, folder_for(source.stem) / "tekken.json")))

# The files in the wheel predate the list of special tokens.
newer = json.loads(shipped[0].read_text())
newer["config"]["version"] = "v13"
names = [token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS] + ["[THINK]", "[/THINK]"]
newer["special_tokens"] = [{"rank": i, "token_str": name, "is_control": True} for i, name in enumerate(names)]
path = folder_for("v13") / "tekken.json"
path.write_text(json.dumps(newer))
note_tekken(path)

folder = folder_for("tiktoken")
(folder / "tiktoken.model").write_text("".join(f"{each['token_bytes']} {each['rank']}\n" for each in newer["vocab"]))
ranks = load_tiktoken_bpe(str(folder / "tiktoken.model"))
special = {name: len(ranks) + i for i, name in enumerate(["[BOS]", "[EOS]", "<|im_end|>"])}
added = {i: {"content": name, "special": True} for name, i in special.items()}
(folder / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": added}))
encoding = tiktoken.Encoding("peer", pat_str=newer["config"]["pattern"], mergeable_ranks=ranks, special_tokens=special)
pieces = [encoding.decode_single_token_bytes(i).hex(" ").upper() for i in range(encoding.n_vocab)]
expected[str(folder)] = {"pieces": pieces, "special": list(special.values())}

json.dump(expected, sys.stdout)
