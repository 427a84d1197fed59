# SPDX-License-Identifier: GPL-3.0-or-later
"""What Slurm's commands say about slurm.conf as they read it.

Every command reads the file before it asks the controller anything. It either dies there, or complains and then answers
in full. These are the complaints of src/common/read_config.c and parse_config.c, from 22.05 to 26.05. Any other line
may mean a partial answer, such as one about a socket, munge, a protocol version or an unknown user.
"""

from __future__ import annotations

import re

_ANYWHERE = (
    # Options that have gone or changed their name
    r"is defunct",
    r"has been (?:renamed to|replaced with|removed, please)",
    r"parameter has moved to",
    # Options that conflict
    r"specified more than once, latest value used",
    r"ignored, since it's mutually exclusive",
    r"is not compatible with CR_",
)
_AT_THE_START = (
    r"Ignoring (?:\w+ since SlurmctldHost is set|obsolete \w+=|invalid (?:CpuFreq|CliFilter)|bad Over)",
    r"Translating obsolete",
    # Nodes and partitions
    r"NodeNames?=",
    r"NodeSet with name",
    r"In your Node definition",
    r"Duplicated NodeHostName",
    r"Duplicate SlurmctldHost",
    r"Partition=\S+ CpuBind",
    r"Both Allow\w+ and Deny\w+ are defined",
    # Values that are replaced or advised against
    r"Bad value .*for [A-Z]",
    r"Invalid (?:HealthCheckNodeState|Slurm\w+Debug|DebugFlag|PrologFlag|ReconfigFlag|path for BcastExclude)",
    r"Invalid parameter for AccountingStorageEnforce",
    r"(?:CommunicationParameters|DebugFlags|EpilogMsgTime|KeepAliveTime|MCSParameters|MessageTimeout|MinJobAge)\b",
    r"(?:MaxArraySize|MaxDBDMsgs|MaxJobId|PriorityWeight|SchedulerTimeSlice|SlurmSchedLogLevel|TreeWidth)\b",
    r"(?:Resetting MaxJobCount|Specified MaxNodeCount|Normalizing debug level|TaskPluginParam)",
    r"If using PrologFlags=Contain",
    r"X11 forwarding not built in",
    # Included files
    r"Slurm does not support glob parsing",
    r"s_p_parse_file: file .* is empty",
)

ABOUT_CONFIGURATION = re.compile(
    rf"^s[a-z]+: (?:error: |warning: |WARNING: )?(?:{'|'.join(_AT_THE_START)}|.*(?:{'|'.join(_ANYWHERE)}))"
)
