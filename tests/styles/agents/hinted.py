import mlflow


def predict(model_input: list[int]) -> list[int]:
    return [number + 1 for number in model_input]


mlflow.models.set_model(predict)
