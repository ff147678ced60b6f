"""Training and predicting where the rows are: on Spark and on Dask."""

from deciban.cluster.dask import fit_dask
from deciban.cluster.spark import fit_spark, predict_spark

__all__ = ["fit_dask", "fit_spark", "predict_spark"]
