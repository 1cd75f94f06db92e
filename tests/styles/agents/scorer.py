import mlflow


class Scale(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return (model_input["x"] * params["factor"]).to_numpy()


mlflow.models.set_model(Scale())
