#!/bin/bash
# The demo's job. It ends by itself after ten minutes.
setsid bash -c 'exec -a demo-detached sleep 600' &
setsid bash -c 'trap "" TERM; exec -a demo-ignores-term sleep 600' &
setsid env -i bash -c 'exec -a demo-no-environment sleep 600' &
exec -a demo-main sleep 600
