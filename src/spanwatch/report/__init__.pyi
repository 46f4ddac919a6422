from .charts import Chart as Chart
from .pages import page as page
