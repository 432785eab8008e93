// The cut-offs between methods. Tests lower them, to reach every method with small matrices.
#pragma once

#include <memory>
#include <string>

#include "backends/cuda/runtime.h"
#include "lanewise/backend.h"

namespace lanewise::gpu {

struct Tuning {
  std::string name = std::string(kRuntime);
  /// The largest matrix for a thread, for part of a warp, for a thread a row and for a block, where
  /// it fits.
  int thread_tier = 8, warp_tier = 128, row_tier = 128, block_tier = 128;
  /// The decompositions and derivatives of single calls are generated kernels, up to matrices of so
  /// many bytes.
  int generated_bytes = 512;
  /// The widest panel of a larger LU that one block factors.
  int panel = 32;
  /// cuSOLVER takes a batch, one matrix at a time, if they have this many rows and columns for each
  /// of them.
  Index vendor_lu = 512, vendor_cholesky = 256, vendor_qr = 32, vendor_svd = 128;
  /// cuSOLVER's batched eigensolver takes matrices of this order, and the others no smaller ones.
  Index vendor_order = 129;
  /// The eigensolver also takes a few from this order: too few to give each multiprocessor one.
  Index vendor_eigh_order = 96, vendor_eigh_count = 128;
  /// A decomposition has a thread for about this many bytes of its workspace.
  int lane_bytes = 320;
  /// The most of a workspace that is kept in shared memory, if the device has as much.
  int shared_workspace = 1 << 20;
  /// Products within `own_product` on all three axes, or within `thin_product` on two, are ours.
  /// The others go to cuBLAS. The same-bits promise needs 64.
  int own_product = 64, thin_product = 16;
  /// Temporaries hold about this much of a batch at a time.
  Index slab_bytes = Index{512} << 20;
  /// The limit of grid.x. AMD's is on the threads.
  Index max_blocks = (Index{1} << (kRuntime == "hip" ? 24 : 31)) - 1;
};

std::unique_ptr<Backend> make_backend(const Tuning& tuning);

}  // namespace lanewise::gpu
