import mlflow


class Echo(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input):
        return {"content": f"You said {model_input['messages'][0][-1]['content']}"}


mlflow.models.set_model(Echo())
