#!/usr/bin/env bash
# Its exit code is the night's verdict.
#SBATCH --job-name=tlafuzz-merge
exec tlafuzz merge "$1"/shard-* --out "$1/merged"
