// The guest's first process. It is linked statically and starts no helper, as starts are slow under
// emulation.
#pragma once

// Unless `result` is negative, returns it. Otherwise reports errno on the console and ends the guest.
long must(long result, const char* what);

// Runs the command and carries its streams, signals and status over `port`.
void supervise(int port, const char* directory, char** command, char** environment);
