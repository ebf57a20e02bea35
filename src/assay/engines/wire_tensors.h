#pragma once

#include "assay/tensor/tensor.h"
#include "worker/message.h"

// Tensors in the messages to and from a worker.
namespace assay::engines {

// The message refers to the tensor's memory, and keeps it.
void add_tensor(wire::Message& message, const std::string& name, const Tensor& tensor);

// Memory for a kernel's result. What the kernel leaves unwritten must not pass for zeros.
Tensor unwritten(DType dtype, const Dims& dims);

// They share the message's memory. One of a kind that no Tensor stands for is empty. Throws if one is malformed.
std::vector<NamedTensor> tensors_in(wire::Message message);

}  // namespace assay::engines
