"""Tuning a scikit-learn model for two objectives: an accurate support vector machine with few support vectors."""

from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from moo_nas import Choice, FunctionProblem, Integer, Real, optimize

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)


def model(scaler, components, **svm):
    return make_pipeline(scaler(), PCA(components), SVC(**svm))


def score(design):
    folds = cross_validate(model(**design), X, y, cv=3, return_estimator=True)
    vectors = max(len(fitted[-1].support_) for fitted in folds["estimator"])
    return {"accuracy": folds["test_score"].mean(), "vectors": vectors}


problem = FunctionProblem(
    score,
    variables={
        "scaler": Choice([StandardScaler, MinMaxScaler]),
        "components": Integer(1, 13),
        "kernel": Choice(["rbf", "linear"]),
        "C": Real(0.01, 100, log=True),
        "gamma": Real(1e-4, 1, log=True),
    },
    objectives=["accuracy", "vectors"],
    maximize=[True, False],
)

if __name__ == "__main__":
    result = optimize(problem, evaluations=60)  # With so few evaluations, a model guides the search.
    print(result.to_frame().drop(columns="solution"))
    chosen = result.select()
    print(chosen.text, "scores", model(**chosen.solution).fit(X, y).score(X_test, y_test), "on the test rows")
