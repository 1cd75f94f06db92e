import mlflow


class Mirror(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return {"input": model_input, "params": params} if params else model_input

    def predict_stream(self, context, model_input, params=None):
        yield from ({"word": word} for word in model_input["words"])
