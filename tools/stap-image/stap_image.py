#!/usr/bin/python3
"""Writes the image for `stap --remote k8s://...` as an OCI archive. It holds staprun and its libraries, and no more."""

import argparse
import gzip
import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
from pathlib import Path

MEDIA_TYPE = "application/vnd.oci.image."
ARCHITECTURES = {62: "amd64", 183: "arm64"}  # by the ELF header's e_machine


def archive(files: dict[str, bytes], mode: int) -> bytes:
    """The same files always give the same bytes."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, contents in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(contents), mode
            tar.addfile(entry, io.BytesIO(contents))
    return packed.getvalue()


def digest(contents: bytes) -> str:
    return "sha256:" + hashlib.sha256(contents).hexdigest()


def root_files(program: Path, called: str) -> dict[str, bytes]:
    """For a static program, ldd lists nothing."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    libraries = {path[1:]: Path(path).read_bytes() for path in re.findall(r"(/\S+) \(0x", listing)}
    return {called: program.read_bytes(), **libraries}


def image(program: Path, name: str, called: str = "staprun") -> bytes:
    blobs: dict[str, bytes] = {}

    def add(kind: str, contents: bytes) -> dict[str, object]:
        blobs["blobs/" + digest(contents).replace(":", "/")] = contents
        return {"mediaType": MEDIA_TYPE + kind, "digest": digest(contents), "size": len(contents)}

    files = root_files(program, called)
    layer = archive(files, 0o755)
    platform = {"os": "linux", "architecture": ARCHITECTURES[int.from_bytes(files[called][18:20], "little")]}
    config = {**platform, "config": {"Entrypoint": ["/" + called]},
              "rootfs": {"type": "layers", "diff_ids": [digest(layer)]}}
    manifest = {
        "schemaVersion": 2,
        "mediaType": MEDIA_TYPE + "manifest.v1+json",
        "config": add("config.v1+json", json.dumps(config).encode()),
        "layers": [add("layer.v1.tar+gzip", gzip.compress(layer, mtime=0))],
    }
    names = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}
    entry: dict[str, object] = {
        **add("manifest.v1+json", json.dumps(manifest).encode()), "platform": platform, "annotations": names}
    index = json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode()
    return archive({"oci-layout": b'{"imageLayoutVersion": "1.0.0"}', "index.json": index, **blobs}, 0o644)


def main() -> None:
    beside = Path(__file__).resolve().with_name("staprun")
    parser = argparse.ArgumentParser(prog="stap-image", description=__doc__)
    parser.add_argument("output", metavar="ARCHIVE", type=Path)
    parser.add_argument("--name", help="the image's name (localhost/spile:VERSION, which stap uses by default)")
    parser.add_argument("--staprun", type=Path, default=beside, help="another staprun, such as a static one")
    arguments = parser.parse_args()
    banner = subprocess.run([beside, "-V"], capture_output=True, text=True, check=True).stdout
    name = arguments.name or "localhost/spile:" + banner.split()[-1].rstrip(")")
    arguments.output.write_bytes(image(arguments.staprun, name))
    print(name)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"ERROR: {error.filename}: {error.strerror}")
