website:
  sidebar:
    contents:
      - index.ipynb
      - section: Tutorials
        contents:
          - tutorials/quick_start.ipynb
          - tutorials/contrasts.ipynb
          - tutorials/staffing.ipynb
          - tutorials/tables.ipynb
          - tutorials/comparisons.ipynb
          - tutorials/preferences.ipynb
          - tutorials/extending.ipynb
      - section: Guides
        contents:
          - guides/from_pyepo.ipynb
          - guides/from_ranksvmcompare.ipynb
          - benchmarks/choosing_a_loss.ipynb
          - guides/large_jobs.ipynb
          - guides/limits.ipynb
      - section: Solvers
        contents:
          - solvers/index.ipynb
          - solvers/base.ipynb
          - solvers/form.ipynb
          - solvers/errors.ipynb
          - solvers/function.ipynb
          - solvers/foreign.ipynb
          - section: Built-in problems
            contents:
              - solvers/builtin/shortest_path.ipynb
              - solvers/builtin/cell_path.ipynb
              - solvers/builtin/knapsack.ipynb
              - solvers/builtin/matching.ipynb
              - solvers/builtin/tsp.ipynb
              - solvers/builtin/one_tree.ipynb
              - solvers/builtin/portfolio.ipynb
              - solvers/builtin/scheduling.ipynb
          - section: General programs
            contents:
              - solvers/programs/linear_program.ipynb
              - solvers/programs/model_files.ipynb
              - solvers/programs/cvxpy_model.ipynb
              - solvers/programs/cvxpy_copy.ipynb
              - solvers/programs/program.ipynb
              - solvers/programs/derived.ipynb
              - solvers/programs/floors.ipynb
          - section: Engines
            contents:
              - solvers/engines/overview.ipynb
              - solvers/engines/polyhedron.ipynb
              - solvers/engines/engine.ipynb
              - solvers/engines/highs.ipynb
              - solvers/engines/gurobi.ipynb
              - solvers/engines/penalties.ipynb
              - solvers/engines/linear_units.ipynb
              - solvers/engines/big_m.ipynb
              - solvers/engines/checked_linear.ipynb
              - solvers/engines/careful_search.ipynb
              - solvers/engines/conic.ipynb
              - solvers/engines/conic_units.ipynb
              - solvers/engines/checked_conic.ipynb
      - section: Data and regret
        contents:
          - data/index.ipynb
          - data/dataset.ipynb
          - data/generators.ipynb
          - data/icon.ipynb
          - data/accepting.ipynb
          - data/predictions.ipynb
          - metrics.ipynb
          - pool.ipynb
      - section: Losses
        contents:
          - func/index.ipynb
          - func/contrastive.ipynb
          - func/negatives.ipynb
          - func/surrogates.ipynb
          - func/ranking.ipynb
          - func/perturbed.ipynb
          - func/blackbox.ipynb
          - func/base.ipynb
          - func/oracle.ipynb
      - section: Training
        contents:
          - train/index.ipynb
          - train/fitting.ipynb
          - train/trained.ipynb
          - train/recipe.ipynb
          - train/predictor.ipynb
          - train/least_squares.ipynb
          - train/objective.ipynb
          - train/stages.ipynb
          - train/run.ipynb
          - integrations/index.ipynb
          - integrations/scoring.ipynb
          - integrations/boosting.ipynb
      - section: Comparisons
        contents:
          - compare/index.ipynb
          - compare/pairs.ipynb
          - compare/soft.ipynb
          - compare/fitted.ipynb
          - compare/kernels.ipynb
          - compare/hard.ipynb
          - compare/scores.ipynb
          - compare/selection.ipynb
          - compare/estimator.ipynb
          - compare/scaling.ipynb
      - section: Preferences
        contents:
          - preferences/index.ipynb
          - preferences/learning.ipynb
          - preferences/criteria.ipynb
          - preferences/interview.ipynb
          - preferences/questions.ipynb
          - preferences/hinge.ipynb
          - preferences/judge.ipynb
      - section: Figures
        contents:
          - plots/index.ipynb
          - plots/comparisons.ipynb
          - plots/training.ipynb
          - plots/geometry.ipynb
          - plots/style.ipynb
      - section: Benchmarks
        contents:
          - benchmarks/index.ipynb
          - benchmarks/decision_quality.ipynb
          - benchmarks/training_speed.ipynb
          - benchmarks/loss_speed.ipynb
          - benchmarks/solver_speed.ipynb
          - benchmarks/general_speed.ipynb
          - benchmarks/program_speed.ipynb
          - benchmarks/comparison_speed.ipynb
          - benchmarks/comparison_accuracy.ipynb
          - benchmarks/preferences.ipynb
          - benchmarks/scale.ipynb
      - section: Inside
        contents:
          - guides/developing.ipynb
          - package.ipynb
          - core/arrays.ipynb
          - core/tables.ipynb
          - core/schema.ipynb
          - core/estimators.ipynb
          - core/files.ipynb
          - core/progress.ipynb
          - core/compiled.ipynb
          - core/blas.ipynb
          - core/workers.ipynb
          - core/row_set.ipynb
          - solvers/magnitudes.ipynb
          - solvers/capping.ipynb
          - solvers/identity.ipynb
          - data/instances.ipynb
          - data/batches.ipynb
          - data/labelling.ipynb
          - train/checkpoint.ipynb
          - train/behaviour.ipynb
          - compare/dual.ipynb
          - compare/gram.ipynb
          - compare/decomposition.ipynb
          - compare/newton.ipynb
          - compare/machine.ipynb
