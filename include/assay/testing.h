// The C interface of the test library. C++ code uses testing.hpp, which says what each of these is for.
//
// The work is done by the program `assay`, in a process of its own, so none of its libraries meet the chip's.
#ifndef ASSAY_TESTING_H
#define ASSAY_TESTING_H

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ASSAY_API __attribute__((visibility("default")))

typedef struct AssaySuite AssaySuite;
typedef struct AssaySample AssaySample;

typedef struct AssayInput {
  AssayTensor tensor;  // its values are generated if `data` is NULL
  double low, high;    // their range, if low < high
} AssayInput;

// What is left zero has its default.
typedef struct AssayCase {
  size_t size;  // sizeof(AssayCase); later versions only add members at the end
  const char* name;
  const char* op;
  const char* attributes;
  int64_t opset;
  const AssayInput* inputs;
  size_t input_count;
  size_t output_count;
  const char* values;
  uint64_t seed;
  const char* mode;
  const double* rtol;
  const double* atol;
} AssayCase;

// Why this thread's last call failed, or what was wrong with the last results. It is valid until the next call.
ASSAY_API const char* assay_message(void);

// These two return NULL if they fail. A sample must be freed before its suite.
ASSAY_API AssaySuite* assay_suite_open(const char* profile);
ASSAY_API AssaySample* assay_sample_make(AssaySuite* suite, const AssayCase* spec);

// The outputs have their memory, for the chip to fill.
ASSAY_API const AssayTensor* assay_sample_inputs(const AssaySample* sample, size_t* count);
ASSAY_API const AssayTensor* assay_sample_outputs(const AssaySample* sample, size_t* count);

// 0 if the outputs are right, 1 if they are wrong, and -1 if the call fails.
ASSAY_API int assay_sample_judge(const AssaySample* sample);

// 0, or -1 if it fails.
ASSAY_API int assay_suite_write_report(AssaySuite* suite, const char* path);

ASSAY_API void assay_sample_free(AssaySample* sample);
ASSAY_API void assay_suite_free(AssaySuite* suite);

#ifdef __cplusplus
}
#endif

#endif
