# SPDX-License-Identifier: GPL-3.0-or-later
"""Actions run on the controller. This runs before any of them is imported."""

from ..plugin_utils import bytecode_cache

bytecode_cache.use()
