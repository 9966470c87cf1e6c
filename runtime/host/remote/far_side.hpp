// `staprun --serve`: the far end of `stap --remote`.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace spile::remote {

// Answers stap until it sends a script, and gives the arguments that run it; or nothing, if stap leaves.
// From then on, this process gets SIGTERM when stap asks it to stop or the link is lost.
std::optional<std::vector<std::string>> receive_script();

// An eventfd that counts stap's requests for the totals.
int totals_requests();

// Keeps a pod alive. It returns when no far side has run in it for three minutes, so the pod ends by itself
// even if stap's machine has died.
void await_far_sides();

// What staprun exits with, given the session's status. After a lost link that is ssh's status for one, as
// stap may yet hear it and must know that output is missing.
int final_status(int status);

}  // namespace spile::remote
