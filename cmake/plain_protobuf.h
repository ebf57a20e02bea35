// Under the thread sanitizer, Protobuf's headers add a member to each message, which ONNX's library was built without.
// This comes before them, and hides the sanitizer.
#pragma once

#include <absl/base/config.h>

#undef ABSL_HAVE_THREAD_SANITIZER
