#pragma once

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/polsar/scene_finder.hpp"
#include "ops/polsar/averaging.hpp"

namespace gpuproc::polsar {

/// What `covariance` and `decompose` share: finding a scene, averaging it, and PolSARpro output.
class SceneProcessor : public Processor {
 public:
  [[nodiscard]] std::unique_ptr<Sink> create_output(const StagedPath& staged, const Layout& layout,
                                                    WriteOptions options,
                                                    ThreadPool& pool) const override;

 protected:
  void declare_scene(Arguments& arguments);

  [[nodiscard]] Scene open_scene(Inputs& inputs) const;
  /// `of_quad_pol` is the default matrix for three or four channels.
  [[nodiscard]] Averaging averaging_for(const Scene& scene, MatrixKind of_quad_pol) const;
  [[nodiscard]] bool matrix_was_chosen() const { return choice_.matrix.has_value(); }

 private:
  void add_gain(const std::string& text);

  SceneChoice choice_;
  std::map<std::string, Complex64> gains_;
  Averaging averaging_;
};

}  // namespace gpuproc::polsar
