"""Notes behind Django's session login and Django OAuth Toolkit. Usage: django_site.py PORT DATA_FOLDER EVENTS_FILE"""

import sys
import uuid

import django
from django.conf import settings

PORT, FOLDER, EVENTS = sys.argv[1:]
FORM = '<form method="post">{% csrf_token %}{{ form }}</form>'
settings.configure(
    SECRET_KEY="only for a test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER + "/db", "OPTIONS": {"init_command": "PRAGMA synchronous=0"}}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "oauth2_provider"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    TEMPLATES=[{
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "OPTIONS": {"loaders": [("django.template.loaders.locmem.Loader", {"registration/login.html": FORM})]},
    }],
    OAUTH2_PROVIDER={"ROTATE_REFRESH_TOKEN": True, "REFRESH_TOKEN_REUSE_PROTECTION": True},
)
django.setup()

from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.core.management import call_command
from django.http import JsonResponse
from django.urls import path
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from oauth2_provider.models import AccessToken, Application, RefreshToken
from oauth2_provider.oauth2_backends import get_oauthlib_core
from oauth2_provider.views import TokenView

served = 0


def note(*words):
    with open(EVENTS, "a", encoding="utf-8") as file:
        print(*words, file=file)


def by_session(request):
    if not request.user.is_authenticated:
        return JsonResponse({}, status=403)
    note(request.method, request.user)
    return JsonResponse({"id": uuid.uuid4().hex})


@csrf_exempt
def by_token(request):
    global served
    is_valid, checked = get_oauthlib_core().verify_request(request, scopes=[])
    if not is_valid:
        return JsonResponse({}, status=401)
    note(request.method, checked.user or checked.client.client_id)
    served += 1
    if served % 3 == 0:
        AccessToken.objects.update(expires=timezone.now())
    return JsonResponse({"id": uuid.uuid4().hex})


@csrf_exempt
def token(request):
    response = TokenView.as_view()(request)
    note(request.POST["grant_type"], "header" if "Authorization" in request.headers else "form", response.status_code)
    return response


urlpatterns = [path("login", LoginView.as_view()), path("token", token), path("notes", by_session), path("api", by_token)]

call_command("migrate", verbosity=0)
ann = User.objects.create_user("ann", password="pass word&1")
for client, grant, kind in [("web", "password", "confidential"), ("robot", "client-credentials", "confidential"), ("cli", "password", "public")]:
    application = Application.objects.create(client_id=client, client_secret="s3cret-of-" + client, client_type=kind, authorization_grant_type=grant)
first = AccessToken.objects.create(user=ann, application=application, token="long-gone", expires=timezone.now(), scope="read write")
RefreshToken.objects.create(user=ann, application=application, token="first-refresh-41f7", access_token=first, token_family=uuid.uuid4())
call_command("runserver", "127.0.0.1:" + PORT, use_reloader=False, use_threading=False, skip_checks=True)
