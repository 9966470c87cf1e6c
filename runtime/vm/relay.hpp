// The host's end of the guest's serial port.
#pragma once

namespace spile::vm {

struct Outcome {
  enum class End { finished, interrupted, timed_out, guest_stopped };
  End end = End::guest_stopped;
  bool started = false;  // the command had begun
  bool kernel_fault = false;
  int status = 0;  // if finished or interrupted
};

struct Deadlines {  // in seconds from now; 0 for none
  int start = 0;
  int finish = 0;
};

// Carries standard streams and signals to and from the guest's command, until one of the ends above.
// The command's stdout goes to `output`.
Outcome relay(int port, int output, Deadlines deadlines);

}  // namespace spile::vm
