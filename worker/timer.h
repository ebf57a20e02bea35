#pragma once

#include <functional>
#include <vector>

#include "worker/message.h"

// The loop that times runs.
namespace assay::worker {

using Runner = std::function<void()>;

// Each on a thread of its own, at the pace of a `time` request.
void time_runners(const std::vector<Runner>& runners, const wire::Message& request, wire::Message& reply);

int64_t nanoseconds_now();
int64_t cpu_nanoseconds();

}  // namespace assay::worker
