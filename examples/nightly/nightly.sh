#!/bin/sh
# Keep a dated copy of ~/notes. Running it twice in one night does no harm.
set -eu
mkdir -p ~/archive
tar -czf ~/archive/"notes-$(date +%F).tar.gz" -C ~ notes
