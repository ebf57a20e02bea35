#pragma once

#include "worker/backend.h"

// The requests `time` and `system`.
namespace assay::worker {

void time_model(LoadedModel& model, const wire::Message& request, wire::Message& reply);

// The content of each `file` under /proc or /sys.
void read_system(const wire::Message& request, wire::Message& reply);

// Empty if it cannot be read.
std::string content_of(const std::string& path);

}  // namespace assay::worker
