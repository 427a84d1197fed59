# SPDX-License-Identifier: GPL-3.0-or-later
"""Actions run on the controller. This runs before any of them is imported."""

import gc

from ..plugin_utils import bytecode_cache

bytecode_cache.use()
# What Ansible has loaded by now lives until it exits, and Python would then spend 0.1 s on looking for garbage in it.
gc.freeze()
