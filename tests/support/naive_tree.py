"""What a view with links, empty directories and .gitignore files should hold, worked out the slow way."""

import os
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

IGNORE_LINES = ["*.txt", "!v.txt", "w.*", "!*.log", "b/", "keep", "linked"]


def is_ignored(path, root, is_directory):
    verdict = False
    for folder in reversed([folder for folder in path.parents if folder.is_relative_to(root)]):
        rules = folder / ".gitignore"
        for line in rules.read_text().split() if rules.exists() else []:
            if fnmatch(path.name, line.strip("!/")) and (is_directory or not line.endswith("/")):
                verdict = not line.startswith("!")
    return verdict


def trace(link, root):
    """The other links that it passes, its end or None, and whether it leaves the root on the way."""
    at, names, links, leaves = link.parent, [link.name], [], False
    while names and len(links) <= 40:
        name = names.pop(0)
        step = at.parent if name == ".." else at / name
        if not (at.is_dir() and os.path.lexists(step)):
            return links[1:], None, leaves
        if step.is_symlink():
            links.append(step)
            names[:0] = step.readlink().parts
        else:
            at = step
            leaves |= not at.is_relative_to(root)
    return ([] if link in links[1:] else links[1:]), (None if names else at), leaves


def naive_view(root, excluded, sizes):
    """The paths that show, but for the root. `excluded` holds globs, and `sizes` is a range."""
    def passes(path, is_directory):
        return path == root or (passes(path.parent, True) and not is_ignored(path, root, is_directory)
                                and not any(fnmatch(path.name, glob) for glob in excluded))

    @cache
    def shows(path, counts_links_to_directories=True):
        if path.is_symlink():
            links, end, leaves = trace(path, root)
            is_to_directory = end is not None and end.is_dir()
            if is_to_directory and leaves and (end.is_relative_to(root) or root.is_relative_to(end)):
                return False
            if is_to_directory and end.is_relative_to(root) and not counts_links_to_directories:
                return False
            size = end.stat().st_size if end and not is_to_directory else 0
            needs = [one for one in (*links, end) if one and one != root and one.is_relative_to(root)]
            return passes(path, False) and size in sizes and all(shows(one, one.is_symlink()) for one in needs)
        if not path.is_dir():
            return passes(path, False) and path.stat().st_size in sizes
        entries = list(path.iterdir())
        if not entries:
            return passes(path, True) and passes(path, False) and 0 in sizes
        return any(shows(entry, counts_links_to_directories) for entry in entries)

    return {os.path.relpath(path, root) for folder, below, names in os.walk(root)
            for path in (Path(folder, name) for name in below + names) if shows(path)}
