"""Followed documents for the demo, with a waiting edit, a stale line and a malformed file."""

from ultron.base.files import write_atomic
from ultron.exchange.documents.service import Sources
from ultron.kernel.context import Context

_INSTRUCTIONS = """# Storefront

- Product photos are resized by `tools/resize_photos.py` before they are uploaded.
- Gift card designs are listed in `tools/gift_cards.py`.
- Newsletter drafts stay in the sandbox account for {} days.
"""
_FILES = {
    "shop/CLAUDE.md": _INSTRUCTIONS.format(7),
    "shop/tools/resize_photos.py": "",
    "shop/.cursor/rules/banners.mdc": (
        "---\nglobs: banners/**\n---\n- Every seasonal banner needs alternative text.\n"
    ),
    "shop/banners/winter.html": "",
    "reparto/AGENTS.md": "- Las etiquetas de los paquetes se imprimen en formato A6.\n",
    "reparto/GEMINI.md": "- Las fotos de los almacenes se guardan en formato WebP.\n",
}
_CHANGED_FILES = {
    "shop/CLAUDE.md": _INSTRUCTIONS.format(14),
    "reparto/GEMINI.md": "<<<<<<< HEAD\n- Usa WebP.\n=======\n- Usa AVIF.\n>>>>>>> main\n",
}


def seed_documents(context: Context) -> None:
    directory, sources = context.home.root / "user" / "code", Sources(context)
    for name, text in _FILES.items():
        write_atomic(directory / name, text)
    for name in ("shop", "reparto"):
        write_atomic(directory / name / ".git" / "HEAD", "ref: refs/heads/main\n")
        sources.add(directory / name, approve=True)
    sources.trust(directory / "reparto")
    for name, text in _CHANGED_FILES.items():
        write_atomic(directory / name, text)
    sources.check()
